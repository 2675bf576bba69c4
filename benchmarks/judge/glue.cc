// ns-3's 802.15.4 models behind a C interface, for ns3.py. It decides nothing: Python begins an
// operation, and next_event runs ns-3 until one has ended.

#include <ns3/constant-position-mobility-model.h>
#include <ns3/core-module.h>
#include <ns3/lr-wpan-module.h>
#include <ns3/node.h>
#include <ns3/single-model-spectrum-channel.h>
#include <ns3/spectrum-analyzer.h>
#include <ns3/spectrum-signal-parameters.h>

#include <deque>
#include <vector>

using namespace ns3;
using namespace ns3::lrwpan;

// These mirror ns3.py.
enum Result { DONE, CLEAR, BUSY, ANSWERED, UNANSWERED };
struct Event {
    double time_ms;
    int task, result;
};

namespace {

constexpr int CHANNEL = 11, PAN = 1, PEER = 0;
constexpr int PAYLOAD_BYTES = 116;  // With the header and checksum, the longest frame.

// It has ns-3's MAC on top of its PHY, unless drive_phy has taken the PHY's callbacks.
struct Radio {
    Ptr<LrWpanNetDevice> device;
    Ptr<LrWpanPhy> phy;
    Ptr<SpectrumValue> level;
    int task = 0;
    uint8_t sequence = 0;
    EventId timeout;
};

Ptr<SpectrumChannel> channel;
Ptr<SpectrumAnalyzer> analyzer;
std::deque<Radio> radios;
std::deque<Event> events;
std::vector<double> heard_w;

Time in_ms(double ms) { return NanoSeconds(std::llround(ms * 1e6)); }
Mac16Address address(int radio) { return Mac16Address(radio + 1); }

void finish(int task, Result result) {
    events.push_back({Simulator::Now().GetNanoSeconds() / 1e6, task, result});
    Simulator::Stop();
}

void on_mac_done(Radio *radio, McpsDataConfirmParams confirm) {
    if (confirm.m_status == MacStatus::CHANNEL_ACCESS_FAILURE) return finish(radio->task, BUSY);
    finish(radio->task, confirm.m_status == MacStatus::SUCCESS ? ANSWERED : UNANSWERED);
}

void on_checked(Radio *radio, PhyEnumeration status) {
    finish(radio->task, status == IEEE_802_15_4_PHY_IDLE ? CLEAR : BUSY);
}

// Sends the frame that the MAC would, once the PHY has turned around.
void on_switched(Radio *radio, PhyEnumeration state) {
    if (state != IEEE_802_15_4_PHY_TX_ON) return;
    LrWpanMacHeader header(LrWpanMacHeader::LRWPAN_MAC_DATA, ++radio->sequence);
    header.SetSrcAddrMode(SHORT_ADDR);
    header.SetSrcAddrFields(PAN, radio->device->GetMac()->GetShortAddress());
    header.SetDstAddrMode(SHORT_ADDR);
    header.SetDstAddrFields(PAN, address(PEER));
    header.SetPanIdComp();
    header.SetSecDisable();
    header.SetAckReq();
    auto frame = Create<Packet>(PAYLOAD_BYTES);
    frame->AddHeader(header);
    frame->AddTrailer(LrWpanMacTrailer());
    radio->phy->PdDataRequest(frame->GetSize(), frame);
}

void on_sent(Radio *radio, PhyEnumeration status) {
    NS_ABORT_UNLESS(status == IEEE_802_15_4_PHY_SUCCESS);
    double symbols = radio->device->GetMac()->GetMacAckWaitDuration();
    Time wait = Seconds(symbols / radio->phy->GetDataOrSymbolRate(false));
    radio->timeout = Simulator::Schedule(wait, finish, radio->task, UNANSWERED);
    radio->phy->PlmeSetTRXStateRequest(IEEE_802_15_4_PHY_RX_ON);
}

void on_received(Radio *radio, uint32_t, Ptr<Packet> frame, uint8_t) {
    if (!radio->timeout.IsPending()) return;
    LrWpanMacHeader header;
    frame->PeekHeader(header);
    if (!header.IsAcknowledgment() || header.GetSeqNum() != radio->sequence) return;
    radio->timeout.Cancel();
    finish(radio->task, ANSWERED);
}

void on_slot(Ptr<const SpectrumValue> density) {
    heard_w.push_back(LrWpanSpectrumValueHelper::TotalAvgPower(density, CHANNEL));
}

}  // namespace

extern "C" {

void start(int seed, double slot_ms) {
    Simulator::Destroy();
    radios.clear();
    events.clear();
    heard_w.clear();
    RngSeedManager::SetRun(seed);
    RngSeedManager::ResetNextStreamIndex();
    channel = CreateObject<SingleModelSpectrumChannel>();
    analyzer = CreateObject<SpectrumAnalyzer>();
    analyzer->SetAttribute("Resolution", TimeValue(in_ms(slot_ms)));
    auto noise = LrWpanSpectrumValueHelper().CreateNoisePowerSpectralDensity(CHANNEL);
    analyzer->SetRxSpectrumModel(ConstCast<SpectrumModel>(noise->GetSpectrumModel()));
    analyzer->TraceConnectWithoutContext("AveragePowerSpectralDensityReport",
                                         MakeCallback(on_slot));
    channel->AddRx(analyzer);
    analyzer->Start();
}

// The channel has no loss, so all hear it at this level. The first radio is the peer.
int add_radio(double level_dbm) {
    int number = radios.size();
    Radio &radio = radios.emplace_back();
    radio.device = CreateObject<LrWpanNetDevice>();
    radio.device->SetChannel(channel);
    CreateObject<Node>()->AddDevice(radio.device);
    radio.level = LrWpanSpectrumValueHelper().CreateTxPowerSpectralDensity(level_dbm, CHANNEL);
    radio.phy = radio.device->GetPhy();
    radio.phy->SetMobility(CreateObject<ConstantPositionMobilityModel>());
    radio.phy->SetTxPowerSpectralDensity(radio.level);
    auto mac = radio.device->GetMac();
    mac->SetPanId(PAN);
    mac->SetShortAddress(address(number));
    mac->SetMacMaxFrameRetries(0);  // Python retries, so that it can log each try.
    mac->SetMcpsDataConfirmCallback(MakeBoundCallback(on_mac_done, &radio));
    radio.sequence = mac->m_macDsn.GetValue();
    return number;
}

void set_backoff(int number, int first_exponent, int last_exponent) {
    radios[number].device->GetCsmaCa()->SetMacMaxBE(last_exponent);
    radios[number].device->GetCsmaCa()->SetMacMinBE(first_exponent);
}

void drive_phy(int number) {
    Radio *radio = &radios[number];
    radio->phy->SetPlmeCcaConfirmCallback(MakeBoundCallback(on_checked, radio));
    radio->phy->SetPlmeSetTRXStateConfirmCallback(MakeBoundCallback(on_switched, radio));
    radio->phy->SetPdDataConfirmCallback(MakeBoundCallback(on_sent, radio));
    radio->phy->SetPdDataIndicationCallback(MakeBoundCallback(on_received, radio));
}

void sleep_for(int task, double ms) { Simulator::Schedule(in_ms(ms), finish, task, DONE); }

void check(int task, int number) {
    radios[number].task = task;
    radios[number].phy->PlmeCcaRequest();
}

void send_by_phy(int task, int number) {
    radios[number].task = task;
    radios[number].phy->PlmeSetTRXStateRequest(IEEE_802_15_4_PHY_TX_ON);
}

void send_by_mac(int task, int number) {
    McpsDataRequestParams request;
    request.m_dstPanId = PAN;
    request.m_dstAddr = address(PEER);
    request.m_txOptions = TX_OPTION_ACK;
    radios[number].task = task;
    radios[number].device->GetMac()->McpsDataRequest(request, Create<Packet>(PAYLOAD_BYTES));
}

// Another system's signal: it interferes, but nobody decodes it.
void burst(int task, int number, double ms) {
    auto signal = Create<SpectrumSignalParameters>();
    signal->duration = in_ms(ms);
    signal->psd = radios[number].level;
    signal->txPhy = radios[number].phy;
    channel->StartTx(signal);
    sleep_for(task, ms);
}

Event next_event() {
    while (events.empty()) Simulator::Run();
    Event event = events.front();
    events.pop_front();
    return event;
}

// The mean power in each slot. False if the last of them has not ended yet.
bool read_slots(size_t first, size_t count, double *power_w) {
    if (first + count > heard_w.size()) return false;
    std::copy_n(heard_w.begin() + first, count, power_w);
    return true;
}
}
