/* Delivering samples.
 *
 * The file is on the air whether or not anyone listens: at time t of the monotonic clock, sample
 * t * rate of the endless loop. So a test can tell from any block when it was really sent.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "standin.h"

enum { DEFAULT_BUFFERS = 15, DEFAULT_BLOCK_BYTES = 262144, USB_PACKET_BYTES = 512, MIDSCALE = 127 };

typedef void (*Callback)(unsigned char *block, uint32_t bytes, void *context);

bool load_iq(Dongle *dongle)
{
    const char *path = getenv("STANDIN_IQ");
    if (!path)
        return true;
    struct stat info;
    void *iq = MAP_FAILED;
    int file = open(path, O_RDONLY);
    if (file >= 0) {
        if (fstat(file, &info) == 0) {
            dongle->iq_bytes = (size_t)info.st_size / 2 * 2;
            iq = mmap(NULL, dongle->iq_bytes, PROT_READ, MAP_PRIVATE, file, 0);
        }
        close(file);
    }
    if (iq == MAP_FAILED) {
        perror(path);
        return false;
    }
    dongle->iq = iq;
    return true;
}

void unload_iq(Dongle *dongle)
{
    if (dongle->iq)
        munmap((void *)dongle->iq, dongle->iq_bytes);
}

/* ---- Time ---- */

static bool is_paced(void)
{
    return number_setting("STANDIN_PACED", 1) != 0;
}

static double true_rate_hz(const Dongle *dongle)
{
    return dongle->paced_rate_hz * (1 + number_setting("STANDIN_CLOCK_PPM", 0) * 1e-6);
}

static void skip_to_now(Dongle *dongle)
{
    dongle->paced_rate_hz = dongle->rate_hz;
    if (is_paced())
        dongle->position = (uint64_t)(now_s() * true_rate_hz(dongle));
}

/* Waits until the next block has been on the air. Returns how many more are complete by then. */
static double await_block(Dongle *dongle, uint32_t bytes)
{
    if (dongle->paced_rate_hz != dongle->rate_hz)
        skip_to_now(dongle);
    if (!is_paced())
        return 0;
    double rate_hz = true_rate_hz(dongle);
    double due_s = (dongle->position + bytes / 2) / rate_hz;
    sleep_s(due_s - now_s());
    return (now_s() - due_s) * rate_hz / (bytes / 2);
}

/* ---- Samples ---- */

static void copy_loop(const Dongle *dongle, uint8_t *block, size_t bytes)
{
    size_t offset = 2 * dongle->position % dongle->iq_bytes;
    while (bytes > 0) {
        size_t count = dongle->iq_bytes - offset < bytes ? dongle->iq_bytes - offset : bytes;
        memcpy(block, dongle->iq + offset, count);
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

/* `tuned_hz` is the tuning as the block began: a retune spoils the block that it falls in. */
static void fill(Dongle *dongle, uint8_t *block, uint32_t bytes, uint32_t tuned_hz)
{
    bool hears_file = dongle->iq && tuned_hz == number_setting("STANDIN_CENTER_HZ", tuned_hz);
    if (fault_is("constant"))
        memset(block, MIDSCALE, bytes);
    else if (fault_is("repeat"))
        (void)block; /* It still holds the block before. */
    else if (hears_file && !fault_is("no_lock"))
        copy_loop(dongle, block, bytes);
    else
        make_noise(dongle, block, bytes);
    dongle->position += bytes / 2;
}

static void suffer_faults(Dongle *dongle)
{
    while (fault_is("hang"))
        sleep_s(0.01);
    sleep_s(take_fault_s("late"));
    double lost_s = take_fault_s("lose");
    dongle->position += (uint64_t)(lost_s * dongle->rate_hz);
    if (fault_is("chatter"))
        for (int line = 0; line < 100; line++)
            fputs("stand-in: the same complaint again\n", stderr);
}

/* ---- Reading ---- */

EXPORT int rtlsdr_reset_buffer(Dongle *dongle)
{
    skip_to_now(dongle);
    return 0;
}

EXPORT int rtlsdr_read_sync(Dongle *dongle, void *block, int bytes, int *bytes_read)
{
    suffer_faults(dongle);
    if (fault_is("unplug") || fault_is("vanish"))
        return GONE;
    skip_to_now(dongle); /* Nothing is buffered between two of these reads. */
    await_block(dongle, (uint32_t)bytes);
    fill(dongle, block, (uint32_t)bytes, dongle->center_hz);
    if (bytes_read)
        *bytes_read = bytes;
    return 0;
}

EXPORT int rtlsdr_read_async(Dongle *dongle, Callback deliver, void *context, uint32_t buffers,
                             uint32_t bytes)
{
    if (buffers == 0)
        buffers = DEFAULT_BUFFERS;
    if (bytes == 0 || bytes % USB_PACKET_BYTES != 0)
        bytes = DEFAULT_BLOCK_BYTES;
    uint8_t *block = calloc(bytes, 1);
    if (!block)
        return FAILED;
    log_call("read_async", bytes);

    uint32_t left_before_overrun = 0;
    dongle->cancelled = false;
    dongle->streaming = true;
    skip_to_now(dongle);
    while (!dongle->cancelled && !fault_is("unplug") && !fault_is("vanish")) {
        uint32_t tuned_hz = dongle->center_hz;
        suffer_faults(dongle);
        /* A reader that falls too far behind gets the full buffers, and loses what came after. */
        if (await_block(dongle, bytes) > buffers && left_before_overrun == 0)
            left_before_overrun = buffers;
        fill(dongle, block, bytes, tuned_hz);
        deliver(block, bytes, context);
        if (left_before_overrun > 0 && --left_before_overrun == 0)
            skip_to_now(dongle);
    }
    dongle->streaming = false;
    free(block);
    return fault_is("unplug") ? GONE : 0;
}

EXPORT int rtlsdr_wait_async(Dongle *dongle, Callback deliver, void *context)
{
    return rtlsdr_read_async(dongle, deliver, context, 0, 0);
}

EXPORT int rtlsdr_cancel_async(Dongle *dongle)
{
    if (!dongle || !dongle->streaming)
        return UNCHANGED;
    dongle->cancelled = true;
    return 0;
}
