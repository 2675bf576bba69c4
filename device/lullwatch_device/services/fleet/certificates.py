"""What to do about a broker's certificate that OpenSSL refuses, by its code in x509_vfy.h."""

_NOT_YET_VALID, _EXPIRED = 9, 10
_WRONG_NAME = (62, 64)
_LEAF_NOT_STRICT = 85
_CA_NOT_STRICT = range(80, 94)
"""Breaches of RFC 5280, which Python refuses from 3.13 on. Most home-made CAs commit one."""


def certificate_cure(code: int, has_own_ca: bool) -> str:
    if code in (_NOT_YET_VALID, _EXPIRED):
        return "Check this machine's date. If it is right, renew the certificate or its CA."
    if code in _WRONG_NAME:
        return (
            "Use a host name from the certificate, or reissue it with this one as subjectAltName."
        )
    if code == _LEAF_NOT_STRICT:
        return (
            "Python 3.13 and later require that extension. Sign the broker's certificate again, "
            "with `authorityKeyIdentifier=keyid` in the file given to `openssl x509 -extfile`."
        )
    if code in _CA_NOT_STRICT:
        return (
            "Python 3.13 and later refuse such a CA. Make it again with the same key and name: "
            "`openssl req -new -x509 -days 3650 -key ca.key -out ca.crt "
            "-addext keyUsage=critical,keyCertSign,cRLSign`."
        )
    if has_own_ca:
        return (
            "Check that `--mqtt-ca` is the CA that signed it, and that the broker sends its chain."
        )
    return "Give its CA with `--mqtt-ca`."
