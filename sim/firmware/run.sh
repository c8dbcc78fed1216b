#!/bin/sh
# From ADC counts to an alarm, with C firmware that loads new weights and carries on.
# It needs fthw, Verilator and a C and C++ compiler.
set -eu
work=$(mktemp -d)  # Verilator cannot build in a path with a space
trap 'rm -rf "$work"' EXIT
cp "$(dirname "$0")"/*.* "$work"
cd "$work"

python3 sensors.py
fthw train new.csv --hidden 8 -o new.fthw
fthw quantize new.fthw --data new.csv --raw-inputs u12 --threshold leak=0.5 -o q.fthw
fthw export q.fthw --loadable --fault-slots 0 --name pump -o pump

# A year later the pump has worn. The bitstream and the firmware stay as they are.
fthw train worn.csv --hidden 8 -o worn.fthw
fthw pack worn.fthw --for pump --data worn.csv -o worn.bin

cc -std=c99 -Wall -Wextra -pedantic -Werror -Ipump -c firmware.c
verilator --cc --exe --build pump/pump.v board.cpp "$work/firmware.o" -o board >/dev/null
obj_dir/board adc.txt worn.bin
