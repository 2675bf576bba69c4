// A SoapySDR module, driver=standin, that differs from a dongle in every way that a module may:
// 12 bits in CS16, two fixed rates, 2.4 GHz, two gain stages, two antennas and short reads.
// With STANDIN_LIKE, it also has one habit of a real module:
//
//   sdrplay  The stages are reductions, and SoapySDR shares the total out among them.
//   hackrf   The bias tee is called bias_tx, and goes off whenever the stream stops.
//   airspy   While STANDIN_FAULT_FILE exists, the stream is dead, and reads return 0 at once.
//
// It loops the .cs16 file STANDIN_IQ in real time, and logs its settings to STANDIN_LOG as the
// stand-in for librtlsdr does. Otherwise, if STANDIN_FAULT_FILE exists, it removes it, loses 100
// samples and reports an overflow. It needs g++ and libsoapysdr-dev.
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Errors.h>
#include <SoapySDR/Registry.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <unistd.h>

namespace {

using namespace SoapySDR;
using Names = std::vector<std::string>;

const size_t MTU = 4080, SAMPLE_BYTES = 4, LOST_SAMPLES = 100;

void log_call(const std::string &name, double value)
{
    if (FILE *file = fopen(getenv("STANDIN_LOG"), "a")) {
        fprintf(file, "%s %.0f\n", name.c_str(), value);
        fclose(file);
    }
}

bool is_like(const char *driver)
{
    return getenv("STANDIN_LIKE") && strcmp(getenv("STANDIN_LIKE"), driver) == 0;
}

class Standin : public Device {
    double rate_hz = 0, center_hz = 0, start_s = 0;
    unsigned long long position = 0;
    FILE *loop = nullptr;
    bool is_biased = false;
    std::map<std::string, double> stages;

public:
    size_t getNumChannels(int) const override { return 1; }

    std::string getNativeStreamFormat(int, size_t, double &full_scale) const override
    {
        full_scale = 2048;
        return "CS16";
    }

    std::vector<double> listSampleRates(int, size_t) const override { return {10e6, 2.5e6}; }
    void setSampleRate(int, size_t, double hz) override { log_call("rate", rate_hz = hz); }
    double getSampleRate(int, size_t) const override { return rate_hz; }

    std::vector<double> listBandwidths(int, size_t) const override { return {1.75e6, 3.5e6, 12e6}; }
    void setBandwidth(int, size_t, double hz) override { log_call("bandwidth", hz); }

    RangeList getFrequencyRange(int, size_t) const override { return {Range(70e6, 6e9)}; }
    void setFrequency(int, size_t, double hz, const Kwargs &) override { center_hz = hz; }
    double getFrequency(int, size_t) const override { return center_hz; }

    Names listGains(int, size_t) const override
    {
        return is_like("sdrplay") ? Names{"IFGR", "RFGR"} : Names{"LNA", "VGA"};
    }
    Range getGainRange(int, size_t, const std::string &name) const override
    {
        return name == "IFGR" ? Range(20, 59) : Range(0, name == "RFGR" ? 9 : 40);
    }
    void setGain(int direction, size_t channel, double db) override
    {
        is_like("sdrplay") ? Device::setGain(direction, channel, db) : log_call("gain", db);
    }
    double getGain(int, size_t, const std::string &name) const override { return stages.at(name); }
    void setGain(int, size_t, const std::string &name, double db) override
    {
        log_call(name, stages[name] = db);
    }
    bool hasGainMode(int, size_t) const override { return true; }
    void setGainMode(int, size_t, bool is_automatic) override { log_call("agc", is_automatic); }

    Names listAntennas(int, size_t) const override { return {"A", "B"}; }
    void setAntenna(int, size_t, const std::string &name) override { log_call("antenna", name[0]); }

    ArgInfoList getSettingInfo() const override
    {
        ArgInfoList settings(3);
        settings[0].key = "notch", settings[1].key = "biastee_tx", settings[2].key = "biastee_rx";
        if (is_like("hackrf"))
            settings.resize(1), settings[0].key = "bias_tx";
        return settings;
    }
    void writeSetting(const std::string &key, const std::string &value) override
    {
        log_call(key, value == "true");
        is_biased = key == "bias_tx" ? value == "true" : is_biased;
    }

    Stream *setupStream(int, const std::string &format, const std::vector<size_t> &,
                        const Kwargs &) override
    {
        if (format != "CS16" || !(loop = fopen(getenv("STANDIN_IQ"), "rb")))
            throw std::runtime_error("no such samples");
        return reinterpret_cast<Stream *>(this);
    }
    size_t getStreamMTU(Stream *) const override { return MTU; }
    int deactivateStream(Stream *, int, long long) override
    {
        log_call("biased_to_the_end", is_biased);
        is_biased = false;
        return 0;
    }

    int activateStream(Stream *, int, long long, size_t) override
    {
        timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        start_s = now.tv_sec + 1e-9 * now.tv_nsec, position = 0;
        return 0;
    }

    int readStream(Stream *, void *const *buffers, size_t most, int &, long long &, long) override
    {
        if (is_like("airspy") && access(getenv("STANDIN_FAULT_FILE"), F_OK) == 0) {
            log_call("empty_read", 0);
            return 0;
        }
        if (remove(getenv("STANDIN_FAULT_FILE")) == 0) {
            position += LOST_SAMPLES;
            return SOAPY_SDR_OVERFLOW;
        }
        size_t count = fread(buffers[0], SAMPLE_BYTES, std::min(most, MTU), loop);
        // A working receiver never repeats itself.
        for (size_t n = 0; n < 2 * count; n += 4)
            static_cast<short *>(buffers[0])[n] ^= rand() & 1;
        if (feof(loop))
            rewind(loop);
        double due_s = start_s + (position += count) / rate_hz;
        timespec due = {time_t(due_s), long(1e9 * (due_s - time_t(due_s)))};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, nullptr);
        return int(count);
    }
};

KwargsList find(const Kwargs &) { return {{{"label", "Stand-in"}, {"serial", "42"}}}; }
Device *make(const Kwargs &) { return new Standin; }
Registry registration("standin", find, make, SOAPY_SDR_ABI_VERSION);

} // namespace
