"""The help of `remit client` says truly which verbs take each flag."""

import re


def test_a_flag_is_refused_by_the_verbs_that_its_help_leaves_out(bare):
    text = bare.remit("client", "--help").stdout
    flags = re.findall(r"^  (--\S+)( [A-Z]\S*)? +([a-z, ]+):", text, re.MULTILINE)
    assert len(flags) == len(re.findall(r"^  --(?!home|json)", text, re.MULTILINE)) > 0
    for flag, value, verbs in flags:
        for verb in ("add", "rotate", "remove"):
            said = bare.remit("client", verb, flag, *value.split(), status=2).stderr
            assert (f"only remit client {verbs} takes {flag}" in said) == (verb not in verbs)
