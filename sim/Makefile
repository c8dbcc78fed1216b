# Runs test_digits_mlp.py against rtl/digits_mlp. From the project's root, after `make setup`:
#     . .venv/bin/activate && make -C sim
# It uses cocotb's Python runner, since cocotb's makefiles fail in a path with a space.

.PHONY: sim firmware clean

sim:
	python3 test_digits_mlp.py

# C firmware on the Verilog, under Verilator: see docs/firmware.md.
firmware:
	firmware/run.sh

clean:
	rm -rf sim_build results.xml
