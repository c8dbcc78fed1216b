"""The iCEBreaker's real top level under Icarus, behind a pseudo-terminal."""

import os
import select
import subprocess
import threading
import tty

from fthw.fpga.boards import BOARDS
from fthw.fpga.synthesis import synthesize_in
from fthw.fpga.tools import run_yosys
from fthw.fpga.top import read_script, top_files, top_name
from fthw.hdl.verilog import verilog
from fthw.targets.ice40_netlist import WRITE_NETLIST, read_netlist

# The far end of the wire, written apart from the UART under test and `skew` slower than it.
# Each number on stdin lasts a byte's time: a byte to send, or -1 to leave the line idle.
HARNESS = """
`timescale 1ns/1ps
module harness;
  localparam real BIT = 1e9 / {baud} * (1 + {skew});
  reg clock = 0, line = 1;
  reg [7:0] heard;
  wire clk = clock, rx = line;
  wire tx, error_n, activity_n;
  integer given, i, j;
  {top} board(.clk12_0__io(clk), .uart_0__rx__io(rx), .uart_0__tx__io(tx),
              .led_0__io(error_n), .led_1__io(activity_n));
  always #41.667 clock = !clock;
  initial begin
    #20000;
    while ($fscanf(32'h8000_0000, "%d", given) == 1) begin
      for (i = 0; i < 10; i = i + 1) begin
        line = given < 0 || i == 9 || i > 0 && given[i - 1];
        #BIT;
      end
      $display("leds %b%b", !error_n, !activity_n);
      $fflush;
    end
    $finish;
  end
  always @(negedge tx) if ($time > 1000) begin
    #(BIT / 2);
    for (j = 0; j < 8; j = j + 1) #BIT heard[j] = tx;
    #BIT if (tx === 1) $display("byte %0d", heard);
  end
endmodule
"""


def intact(position, byte):
    return [byte]


class Terminal:
    """A pseudo-terminal: the host opens `port`, and `serve` plays the device on a thread."""

    def __init__(self):
        self.far, self._near = os.openpty()
        tty.setraw(self._near)
        self.port, self.closing = os.ttyname(self._near), threading.Event()
        self._thread = threading.Thread(target=self.serve, daemon=True)

    def serve(self):
        """By default, nothing is connected."""

    def receive(self, patience):
        return os.read(self.far, 1) if select.select([self.far], [], [], patience)[0] else b""

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self._thread.join()
        os.close(self.far)
        os.close(self._near)


class SimulatedBoard(Terminal):
    """`damage` sets what becomes of each byte on the wire. `text` is the design's Verilog."""

    def __init__(self, design, folder, *, text=None, baud=3_000_000, skew=0.01, synthesized=False):
        super().__init__()
        files = top_files(design, text or verilog(design), BOARDS["icebreaker"], baud)
        for name, content in files.items():
            (folder / name).write_text(content)
        top = top_name(design)
        if synthesized:
            synthesize_in(folder, read_script(design), top, "ice40", write=WRITE_NETLIST)
            source = read_netlist(folder)
        else:
            run_yosys(f"read_rtlil {top}.il\nproc\nmemory_collect\n{WRITE_NETLIST}", folder)
            source = files[f"{design.name}.v"] + read_netlist(folder)
        (folder / "all.v").write_text(source + HARNESS.format(top=top, baud=baud, skew=skew))
        subprocess.run(["iverilog", "-g2005", "-s", "harness", "all.v"], cwd=folder, check=True)
        self.folder, self.baud, self.error_led, self.activity_led = folder, baud, False, False
        self._quiet_bytes = design.timeout * baud // 120_000_000 + 10  # after which it is idle
        self.damage()

    def damage(self, to_board=intact, to_host=intact):
        """Each takes a byte's position from now on and its value, and gives what arrives."""
        self.to_board, self.to_host, self.sent, self.heard = to_board, to_host, 0, 0

    def serve(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(["vvp", "a.out"], cwd=self.folder, **pipes) as simulator:
            quiet = 0
            while not self.closing.is_set():
                idle = quiet > self._quiet_bytes
                if given := self.receive(0.05 if idle else 0):
                    quiet, self.sent = 0, self.sent + 1
                    for byte in self.to_board(self.sent - 1, given[0]):
                        self._step(simulator, byte)
                elif not idle:
                    quiet = 0 if self._step(simulator, -1) else quiet + 1

    def _step(self, simulator, byte):
        """One byte's time. Returns whether the board spoke."""
        print(byte, file=simulator.stdin, flush=True)
        before = self.heard
        while (words := simulator.stdout.readline().split())[0] == "byte":
            self.heard += 1
            os.write(self.far, bytes(self.to_host(self.heard - 1, int(words[1]))))
        self.error_led, self.activity_led = (bool(int(bit)) for bit in words[1])
        return self.heard > before
