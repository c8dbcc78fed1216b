// A board for firmware.c: the exported Verilog under Verilator, and an ADC that reads a file.
#include "board.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <vector>

#include "Vpump.h"

static Vpump *pump;
static std::ifstream adc;

static void require(bool condition, const char *otherwise) {
    if (condition) return;
    std::fprintf(stderr, "%s\n", otherwise);
    std::exit(1);
}

static void cycle() {
    for (int level : {1, 0}) {
        pump->clk = level;
        pump->eval();
    }
}

// Raises our side of a handshake, and returns the other side's data at the edge that ends it.
template <typename Data>
static Data transfer(CData &ours, const CData &theirs, const Data &data) {
    ours = 1;
    pump->eval();
    for (int waited = 0; !theirs; waited++) {
        require(waited < 10000, "the hardware does not answer");
        cycle();
    }
    const Data taken = data;
    cycle();
    ours = 0;
    return taken;
}

int32_t adc_read() {
    int32_t count = 0;
    require(bool(adc >> count), "the ADC has no more samples");
    return count;
}

void stream_send(uint32_t tdata, int tlast) {
    pump->s_axis_tdata = tdata;
    pump->s_axis_tlast = tlast;
    transfer(pump->s_axis_tvalid, pump->s_axis_tready, 0);
}

uint64_t stream_receive() {
    return transfer(pump->m_axis_tready, pump->m_axis_tvalid, pump->m_axis_tdata);
}

uint32_t bus_read(void *, uint32_t offset) {
    pump->s_axi_araddr = offset;
    transfer(pump->s_axi_arvalid, pump->s_axi_arready, 0);
    return transfer(pump->s_axi_rready, pump->s_axi_rvalid, pump->s_axi_rdata);
}

void bus_write(void *, uint32_t offset, uint32_t word) {
    pump->s_axi_awaddr = offset;
    pump->s_axi_wdata = word;
    pump->s_axi_wstrb = 15;
    pump->s_axi_wvalid = 1;  // the port takes the address and the data in the same cycle
    transfer(pump->s_axi_awvalid, pump->s_axi_awready, 0);
    pump->s_axi_wvalid = 0;
    require(!transfer(pump->s_axi_bready, pump->s_axi_bvalid, pump->s_axi_bresp), "write refused");
}

int main(int argc, char **argv) {
    require(argc == 3, "usage: board ADC_SAMPLES IMAGE");
    adc.open(argv[1]);
    std::ifstream file(argv[2], std::ios::binary);
    require(adc && file, "cannot read the samples or the image");
    std::vector<uint8_t> update(std::istreambuf_iterator<char>(file), {});

    Vpump hardware;
    pump = &hardware;
    pump->rst = 1;
    pump->eval();
    cycle();
    pump->rst = 0;
    return firmware(update.data(), update.size());
}
