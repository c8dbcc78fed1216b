// Streams jobs through the verilated design. Every number is a little-endian uint64.
//
//   stdin:  a Header, the pauses and the stores; per job its samples' count, slot writes and beats
//   stdout: per result its beats, a byte of status, and a byte that is `error` after a job's last
//   argv:   the VCD file to write, in a build with tracing
//
// The design sits behind a register on each input, so what is set here reaches it at the next edge.
// The exit status is 3, with the reason as stderr's last line, if the design misbehaves.

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "Vtop.h"
#if VM_TRACE
#include "verilated_vcd_c.h"
#endif

namespace harness {

using Clock = std::chrono::steady_clock;
using std::to_string;

struct Stream {
    uint64_t bytes, beats;  // per beat, and per sample
};

struct Header {
    Stream in, out;
    uint64_t timeout_cycles, reset_cycles, error_cycles, pauses;
    uint64_t slots, microseconds;  // 0 microseconds is no limit
    uint64_t stores;               // to the weight port, before the first job
};

struct Store {
    uint64_t address, data;
};

struct Pause {
    bool source, sink;
};

struct SlotWrite {
    uint64_t slot, site, keep, toggle;
};

template <typename T>
bool receive(T* items, size_t count = 1) {
    return std::fread(items, sizeof(T), count, stdin) == count;
}

class Bench {
   public:
    Bench(VerilatedContext& context, const Header& header, std::vector<Pause> pauses, FILE* results)
        : top(&context), header(header), pauses(pauses), results(results) {}

    void record([[maybe_unused]] const char* path) {
#if VM_TRACE
        top.trace(&waveform, 99);
        waveform.open(path);
#endif
    }

    void reset() {
        top.s_axis_tvalid = top.s_axis_tlast = top.m_axis_tready = 0;
        std::memset(&top.s_axis_tdata, 0, sizeof top.s_axis_tdata);
        top.fault_write = top.fault_slot = top.fault_site = top.fault_keep = top.fault_toggle = 0;
        top.s_axi_awvalid = top.s_axi_wvalid = 0;
        top.rst = 1;
        for (uint64_t left = header.reset_cycles; left; --left) cycle();
        top.rst = 0;
        cycle();
    }

    void write(const SlotWrite& write) {
        top.fault_slot = write.slot;
        top.fault_site = write.site;
        top.fault_keep = write.keep;
        top.fault_toggle = write.toggle;
        top.fault_write = 1;
        cycle();
        top.fault_write = 0;
    }

    void store(const Store& store) {
        top.s_axi_awaddr = store.address;
        top.s_axi_wdata = store.data;
        top.s_axi_awvalid = top.s_axi_wvalid = 1;
        for (uint64_t left = header.timeout_cycles; left; --left) {
            cycle();
            if (top.s_axi_awready) top.s_axi_awvalid = top.s_axi_wvalid = 0;
            if (top.s_axi_bvalid && !top.s_axi_bresp) return cycle();
        }
        fail("the weight port did not take the write to " + to_string(store.address));
    }

    // Returns once every sample that was started has come out; false if the time is up.
    bool stream(const uint8_t* data, uint64_t samples) {
        const Stream in = header.in, out = header.out;
        uint64_t sent = 0, received = 0, in_beat = 0, out_beat = 0, waited = 0;
        bool in_time = true, stalled = false;
        auto held = top.m_axis_tdata;
        while (received < samples) {
            const Pause pause = pauses[phase];
            if (++phase == pauses.size()) phase = 0;
            const bool taken = top.s_axis_tvalid && top.s_axis_tready;
            if (taken && ++in_beat == in.beats) {
                in_beat = 0;
                ++sent;
                if (!(in_time = keep_time())) samples = sent;
            }
            const bool free = taken || !top.s_axis_tvalid;
            if (free && (top.s_axis_tvalid = sent < samples && !pause.source)) {
                top.s_axis_tlast = in_beat + 1 == in.beats;
                std::memcpy(&top.s_axis_tdata, data, in.bytes);
                data += in.bytes;
            }
            if (stalled && !(top.m_axis_tvalid && !std::memcmp(&held, &top.m_axis_tdata, out.bytes)))
                fail("a beat changed before it was taken");
            if ((stalled = top.m_axis_tvalid && !top.m_axis_tready)) held = top.m_axis_tdata;
            if (top.m_axis_tvalid && !stalled) {
                if (received == sent) fail("an output came that no input asked for");
                take_beat(++out_beat);
                if (out_beat == out.beats) {
                    std::fputc(top.m_axis_tuser, results);
                    if (++received < samples) std::fputc(0, results);
                    out_beat = waited = 0;
                }
            }
            top.m_axis_tready = !pause.sink;
            if (++waited > header.timeout_cycles)
                fail("no output came within " + to_string(header.timeout_cycles) + " cycles");
            cycle();
        }
        for (uint64_t left = header.error_cycles; left > 1; --left) cycle();
        if (top.m_axis_tvalid) fail("an output came that no input asked for");
        if (samples) std::fputc(top.error, results);
        return in_time;
    }

   private:
    [[noreturn]] static void fail(const std::string& reason) { throw std::runtime_error(reason); }

    void take_beat(uint64_t number) {
        const Stream out = header.out;
        if (bool(top.m_axis_tlast) != (number == out.beats))
            fail("m_axis_tlast is " + to_string(top.m_axis_tlast) + " on beat " +
                 to_string(number) + " of " + to_string(out.beats));
        std::fwrite(&top.m_axis_tdata, 1, out.bytes, results);
    }

    // Flushes now and then, which is how the reader sees progress. False once the time is up.
    bool keep_time() {
        const auto now = Clock::now();
        if (now - flushed > std::chrono::milliseconds(200)) {
            std::fflush(results);
            flushed = now;
        }
        const std::chrono::microseconds limit(header.microseconds);
        return !header.microseconds || now - started < limit;
    }

    void settle(bool clk) {
        top.clk = clk;
        top.eval();
#if VM_TRACE
        waveform.dump(5 * half_cycles++);
#endif
    }

    void cycle() {
        settle(0);
        settle(1);
    }

    Vtop top;
    const Header header;
    const std::vector<Pause> pauses;
    size_t phase = 0;
    FILE* const results;
    Clock::time_point started = Clock::now(), flushed = started;
#if VM_TRACE
    VerilatedVcdC waveform;
    uint64_t half_cycles = 0;
#endif
};

void run(const char* waveform, FILE* results) {
    Header header;
    if (!receive(&header)) return;
    std::vector<Pause> pauses(header.pauses);
    std::vector<Store> stores(header.stores);
    if (!receive(pauses.data(), pauses.size()) || !receive(stores.data(), stores.size())) return;
    VerilatedContext context;
    // Verilator has no X. Random bits in its place make a missing initial value a wrong output.
    context.randReset(2);
    context.randSeed(1);
    context.traceEverOn(VM_TRACE);
    Bench bench(context, header, pauses, results);
    bench.record(waveform);

    std::vector<SlotWrite> writes(header.slots);
    std::vector<uint8_t> beats;
    for (uint64_t samples; receive(&samples);) {
        beats.resize(samples * header.in.beats * header.in.bytes);
        if (!receive(writes.data(), writes.size()) || !receive(beats.data(), beats.size())) return;
        bench.reset();
        for (const Store& store : stores) bench.store(store);
        stores.clear();
        for (const SlotWrite& write : writes) bench.write(write);
        if (!bench.stream(beats.data(), samples)) return;
    }
}

}  // namespace harness

int main(int argc, char** argv) {
    // Whatever the Verilog prints goes to stderr, clear of the results.
    FILE* results = fdopen(dup(STDOUT_FILENO), "wb");
    dup2(STDERR_FILENO, STDOUT_FILENO);
    try {
        harness::run(argv[argc - 1], results);
    } catch (const std::runtime_error& error) {
        std::fflush(stdout);
        std::fprintf(stderr, "\n%s\n", error.what());
        return 3;
    }
    return std::fclose(results) != 0;
}
