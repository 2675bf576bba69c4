/* What the tuner hears: a looped file or faint noise, shifted by its frequency error. */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "standin.h"

enum { PATH_BYTES = 4096, MARK_BYTES = 32, ROUND_BITS = 16 };

static const double TURN = 6.283185307179586, ZERO_VOLTS = 127.5;

static bool map_loop(Loop *loop, const char *path)
{
    struct stat info;
    void *iq = MAP_FAILED;
    int file = open(path, O_RDONLY);
    if (file >= 0) {
        if (fstat(file, &info) == 0) {
            loop->bytes = (size_t)info.st_size / 2 * 2;
            iq = mmap(NULL, loop->bytes, PROT_READ, MAP_PRIVATE, file, 0);
        }
        close(file);
    }
    loop->iq = iq == MAP_FAILED ? NULL : iq;
    return loop->iq != NULL;
}

static void unmap_loop(Loop *loop)
{
    if (loop->iq)
        munmap((void *)loop->iq, loop->bytes);
    loop->iq = NULL;
}

bool load_iq(Dongle *dongle)
{
    const char *path = getenv("STANDIN_IQ");
    if (!path || map_loop(&dongle->loop, path))
        return true;
    perror(path);
    return false;
}

void unload_iq(Dongle *dongle)
{
    unmap_loop(&dongle->loop);
}

/* Whether `dongle->loop` is on the air at this tuning, after swapping it if there is a folder. */
static bool find_loop(Dongle *dongle, uint32_t tuned_hz)
{
    const char *folder = getenv("STANDIN_IQ_DIR");
    if (folder && tuned_hz != dongle->loop.center_hz) {
        char path[PATH_BYTES];
        snprintf(path, sizeof path, "%s/%lu.cu8", folder, (unsigned long)tuned_hz);
        unmap_loop(&dongle->loop);
        map_loop(&dongle->loop, path);
        dongle->loop.center_hz = tuned_hz;
    }
    return dongle->loop.iq && tuned_hz == number_setting("STANDIN_CENTER_HZ", tuned_hz);
}

/* A working receiver never repeats itself. So each round of a loop has its number worked into the
 * lowest bit of a few bytes, which adds far less noise than rounding does. */
static void number_round(uint64_t round, size_t offset, uint8_t *bytes, size_t count)
{
    for (size_t at = (MARK_BYTES - offset % MARK_BYTES) % MARK_BYTES; at < count; at += MARK_BYTES)
        bytes[at] ^= round >> (offset + at) / MARK_BYTES % ROUND_BITS & 1;
}

static void copy_loop(const Loop *loop, uint64_t position, uint8_t *block, size_t bytes)
{
    size_t offset = 2 * position % loop->bytes;
    for (uint64_t round = 2 * position / loop->bytes; bytes > 0; round++) {
        size_t count = loop->bytes - offset < bytes ? loop->bytes - offset : bytes;
        memcpy(block, loop->iq + offset, count);
        number_round(round, offset, block, count);
        block += count, bytes -= count, offset = 0;
    }
}

static void make_noise(Dongle *dongle, uint8_t *block, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        dongle->noise = dongle->noise * 1664525u + 1013904223u;
        block[i] = MIDSCALE - 1 + (dongle->noise >> 30);
    }
}

static uint8_t digitise(double volts)
{
    double code = volts + ZERO_VOLTS + 0.5;
    return code < 0 ? 0 : code > 255 ? 255 : (uint8_t)code;
}

/* A crystal that runs fast tunes too high, so that every signal appears too low. */
static void detune(const Dongle *dongle, uint32_t tuned_hz, uint8_t *block, size_t bytes)
{
    double error_ppm = number_setting("STANDIN_TUNER_PPM", 0) - dongle->ppm;
    if (!getenv("STANDIN_TUNER_PPM") || error_ppm == 0)
        return;
    double turns = -error_ppm * 1e-6 * tuned_hz / dongle->rate_hz;
    double phase = TURN * fmod(turns * (double)dongle->position, 1);
    double re = cos(phase), im = sin(phase);
    double step_re = cos(TURN * turns), step_im = sin(TURN * turns);
    for (size_t n = 0; n + 1 < bytes; n += 2) {
        double i = block[n] - ZERO_VOLTS, q = block[n + 1] - ZERO_VOLTS;
        block[n] = digitise(i * re - q * im);
        block[n + 1] = digitise(i * im + q * re);
        double next_re = re * step_re - im * step_im;
        im = re * step_im + im * step_re;
        re = next_re;
    }
}

/* The samples from `dongle->position` on, as they are at this tuning. */
void hear(Dongle *dongle, uint32_t tuned_hz, uint8_t *block, size_t bytes)
{
    if (find_loop(dongle, tuned_hz) && !dongle->direct_sampling && !fault_is("no_lock")) {
        copy_loop(&dongle->loop, dongle->position, block, bytes);
        detune(dongle, tuned_hz, block, bytes);
    } else {
        make_noise(dongle, block, bytes);
    }
}
