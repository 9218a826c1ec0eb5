"""Looking up where a domain's mail goes."""

import re
from typing import Any

import dns.exception
import dns.name
import dns.resolver

from reins.checks.grounds import MailServers
from reins.gate.facts import Finding
from reins.gate.rules import CannotJudge
from reins.text import clip

_DOMAIN = re.compile(r"(?:[a-z\d-]+\.)+[a-z][a-z\d-]*")


def fetch_mail_servers(value: Any, settings: MailServers) -> Finding:
    domain = _domain_of(value)
    if domain is None:
        return Finding(problem=f"{clip(str(value), 150)}: neither an address nor a domain")
    try:
        resolver = dns.resolver.Resolver(configure=settings.nameserver is None)
        resolver.port = settings.port
        if settings.nameserver:
            resolver.nameservers = [settings.nameserver]
        records = resolver.resolve(f"{domain}.", "MX", lifetime=settings.timeout)
    except dns.resolver.NXDOMAIN:
        return Finding(problem=f"the domain {domain} does not exist")
    except dns.resolver.NoAnswer:
        return Finding(problem=f"{domain} has no MX record")
    except (dns.exception.DNSException, OSError) as error:
        raise CannotJudge(f"cannot look up {domain}: {clip(str(error), 300)}") from None
    ranked = sorted((record.preference, record.exchange) for record in records)
    hosts = [host.to_text(omit_final_dot=True) for _, host in ranked if host != dns.name.root]
    return Finding(hosts) if hosts else Finding(problem=f"{domain} says that it takes no mail")


def _domain_of(value: Any) -> str | None:
    """Return the domain as it is spelt in DNS, if there is one."""
    if not isinstance(value, str) or len(value) > 1000:
        return None
    try:
        name = dns.name.from_unicode(value.rpartition("@")[2].strip().lower())
    except dns.exception.DNSException, ValueError:
        return None
    domain = name.to_text(omit_final_dot=True)
    return domain if _DOMAIN.fullmatch(domain) else None
