"""Looks up one host name, the only one that the agent is granted.
Usage: python examples/dns_resolver.py [HOST], which defaults to localhost"""

import sys

from recurgent import Agent

host = sys.argv[1] if len(sys.argv) > 1 else "localhost"

# A grant for any one port allows the look-up, and no connection can be made to port 0.
resolver = Agent.for_("DNS resolver", hosts=[f"{host}:0"])

address = resolver.ipv4_address(host)
print(f"{host}: {address}")
print("loopback:", resolver.is_loopback_address(address))
