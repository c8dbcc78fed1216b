"""An exported header, compiled by a real compiler and called from Python."""

import ctypes
import subprocess

import numpy as np

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Wshadow", "-Werror"]


def compile_c(source, output, *flags, compiler=("gcc", "-std=c99")):
    command = [*compiler, *STRICT, *flags, "-", "-o", output]
    done = subprocess.run(command, input=source, text=True, capture_output=True)
    assert done.returncode == 0 and not done.stderr, done.stderr


class Compiled:
    """Every function of a header. The flags let the compiler fuse a multiply and an add."""

    def __init__(self, text, path, name="fthw_top"):
        flags = ["-x", "c", "-shared", "-fPIC", "-O2", "-march=native", "-ffp-contract=fast"]
        compile_c(text.replace("static inline ", ""), path, *flags)
        self._library, self._name = ctypes.CDLL(str(path)), name

    def function(self, name, result=ctypes.c_int):
        function = getattr(self._library, f"{self._name}_{name}")
        function.restype = result
        return function

    def convert(self, name, rows, given, gives):
        """What a function writes to its second array, for each row."""
        rows, function = np.ascontiguousarray(rows, given), self.function(name)
        results = np.zeros(rows.shape, gives)
        for row, result in zip(rows, results, strict=True):
            function(row.ctypes, result.ctypes)
        return results

    def answers(self, name, rows, given):
        return [self.function(name)(row.ctypes) for row in np.ascontiguousarray(rows, given)]
