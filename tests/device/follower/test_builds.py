import subprocess
from pathlib import Path

HERE = Path(__file__).parent
SOURCES = HERE.parents[2] / "device" / "radio" / "src"
ARDUINO_FLAGS = ["-Os", "-flto", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]


def test_the_parser_and_the_follower_fit_an_uno(program, tmp_path):
    firmware = tmp_path / "firmware.elf"
    compiler = [program("avr-gcc"), "-mmcu=atmega328p", "-std=c99", "-Wall", "-Wextra", "-Werror"]
    files = [f"-I{SOURCES}", HERE / "every_call.c", *SOURCES.glob("plw*.c"), "-o", firmware]
    subprocess.run([*compiler, *ARDUINO_FLAGS, *files], check=True)
    sizes = subprocess.check_output([program("avr-size"), firmware], text=True).splitlines()[1]
    text, data, zeroed = map(int, sizes.split()[:3])
    assert 4096 < text + data <= 14_336  # Of 32,256.
    assert data + zeroed <= 700  # Of 2,048.


def test_no_order_of_calls_upsets_the_sanitizers_or_stalls_it(program, tmp_path):
    flags = ["-std=c99", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    files = [f"-I{SOURCES}", HERE / "any_calls.c", *SOURCES.glob("plw*.c"), "-o", tmp_path / "run"]
    subprocess.run([program("cc"), *flags, *files], check=True)
    exchanges = int(subprocess.check_output(tmp_path / "run"))
    assert exchanges > 500
