import numpy as np
import pytest
from scipy.stats import binomtest, fisher_exact

from lullwatch_device.values.link_proof import link_proof


def tries(advised, advised_lost, control, control_lost):
    return dict(locals())


def test_the_figures_are_for_each_packet_and_the_intervals_are_wilsons():
    proof = link_proof(tries(200, 4, 40, 9) | {"in_time": 190, "missed": 10, "delay_ms": 5000})
    assert (proof.tries_per_packet, proof.delay_ms) == (1.2, 25)
    for one in (proof.delivered_in_time, proof.advised_lost, proof.control_lost):
        expected = binomtest(one.count, one.of).proportion_ci(method="wilson")
        assert (one.low, one.high) == pytest.approx(tuple(expected), abs=1e-4)
    assert proof.sentence.startswith(
        "The advice helps: 2.0% of 200 advised tries were lost, against 9 of 40"
    )


@pytest.mark.parametrize(
    ("counts", "following", "finding", "words"),
    [
        ({}, None, "no_radio", "too few tries to tell"),
        (tries(500, 0, 3, 3), True, "gain", "against 3 of 3 sent by plain CSMA"),
        (tries(500, 0, 1, 1), True, "too_few", "too few tries to tell"),
        (tries(500, 4, 0, 0), True, "too_few", "4 of 500 were lost, with no control try yet"),
        (tries(100, 5, 20, 2), True, "too_few", "5.0% of 100 advised tries were lost, against 2"),
        ({"plain": 50}, None, "too_few", "too few tries to tell"),
        (tries(100, 5, 20, 2), False, "no_gain", "no gain here, so the radio is using plain CSMA"),
        (tries(9000, 90, 1000, 10), True, "no_gain", "no gain here"),
        (tries(300, 120, 100, 10), True, "worse", "harm"),
        ({"transmissions": 5, "in_time": 5}, True, "no_replies", "can't be known"),
    ],
)
def test_the_sentence_claims_no_more_than_the_counts_show(counts, following, finding, words):
    proof = link_proof(counts, following)
    assert (proof.finding, words in proof.sentence) == (finding, True)


@pytest.mark.parametrize(("many", "many_lost"), [(60, 0), (300, 6), (5000, 900), (12, 11)])
def test_a_few_tries_settle_it_when_fishers_exact_test_does(many, many_lost):
    for few, lost in ((n, k) for n in range(1, 10) for k in range(n + 1)):
        table = [[lost, few - lost], [many_lost, many - many_lost]]
        is_more = lost >= 2 and fisher_exact(table, "greater").pvalue < 0.01
        is_less = fisher_exact(table, "less").pvalue < 0.01
        finding = link_proof(tries(many, many_lost, few, lost)).finding
        assert finding == ("gain" if is_more else "worse" if is_less else "too_few")


def test_a_packet_with_no_reply_is_never_called_delivered():
    proof = link_proof({"in_time": 9, "missed": 1})
    assert (proof.delivered_in_time, proof.sent_in_time.share) == (None, 0.9)


@pytest.mark.parametrize(("control", "least", "most"), [(8, 0, 0.01), (200, 0.01, 0.05)])
def test_chance_alone_is_seldom_called_a_gain(control, least, most):
    draws = np.random.default_rng(0).binomial([400, control], 0.2, (2000, 2)).tolist()
    findings = [link_proof(tries(400, ours, control, plain)).finding for ours, plain in draws]
    assert least < findings.count("gain") / len(findings) < most  # With many, 2.5% in theory.
