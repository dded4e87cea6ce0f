"""An SMTP server on loopback. Prints its port, then each mail, as JSON."""
import asyncio
import email
import email.policy
import json
import ssl
import sys

from aiosmtpd.smtp import SMTP, AuthResult


class Printer:
    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(
            envelope.content, policy=email.policy.default)
        print(json.dumps({
            "recipients": envelope.rcpt_tos,
            "secure": bool(server.transport.get_extra_info("ssl_object")),
            "headers": {name.lower(): str(text) for name, text in mail.items()},
            "text": mail.get_content(),
        }), flush=True)
        return "250 OK"


def authenticate(server, session, envelope, mechanism, given):
    known = (given.login, given.password) == (b"stint", b"smtp-password")
    return AuthResult(success=known, handled=False)


async def serve(scheme, certificate, key):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    upgrades = scheme == "smtp"
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(Printer(), hostname="mail.test", auth_required=True,
                     authenticator=authenticate, auth_require_tls=upgrades,
                     tls_context=context if upgrades else None,
                     require_starttls=upgrades),
        "127.0.0.1", 0, ssl=None if upgrades else context)
    print(json.dumps({"port": server.sockets[0].getsockname()[1]}), flush=True)
    await server.serve_forever()


asyncio.run(serve(*sys.argv[1:]))
