"""An HTTP client that may reach one host and port: those of the URL.
Usage: python examples/http_client.py URL"""

import sys
from urllib.parse import urlsplit

from recurgent import Agent

if len(sys.argv) != 2:
    sys.exit(__doc__)
url = sys.argv[1]
parts = urlsplit(url)
usual_port = 443 if parts.scheme == "https" else 80
host = parts.netloc if parts.port else f"{parts.netloc}:{usual_port}"

client = Agent.for_("HTTP client", hosts=[host])

print("status:", client.status_code(url))
print("type:", client.response_header(url, "Content-Type"))
print("text:", client.get_text(url)[:200])
