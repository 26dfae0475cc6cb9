"""A real SMTP server and a real webhook receiver, on loopback."""

import asyncio
import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.smtp import SMTP


class MailServer:
    """`answers` maps an address to a refusal. While `is_down`, it turns every sender away."""

    def __init__(self):
        self.messages, self.answers, self.is_down = [], {}, False
        self.connections = 0
        self._loop = asyncio.new_event_loop()
        listen = self._loop.create_server(self._session, "127.0.0.1", 0)
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self._server = asyncio.run_coroutine_threadsafe(listen, self._loop).result(10)
        self.url = f"smtp://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def _session(self):
        self.connections += 1
        return SMTP(self, hostname="localhost", loop=self._loop)

    async def handle_MAIL(self, server, session, envelope, address, options):
        envelope.mail_from = address
        return "421 Not now" if self.is_down else "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.answers.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"

    def to(self, address):
        return [message for message in self.messages if message["To"] == address]

    def close(self):
        async def finish():
            self._server.close()
            await self._server.wait_closed()

        asyncio.run_coroutine_threadsafe(finish(), self._loop).result(10)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class Webhook(ThreadingHTTPServer):
    """Keeps the bodies that it answered with 200. Like Discord, it limits `content` to 2,000."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Hook)
        self.bodies, self.status = [], 200
        self.url = f"json://127.0.0.1:{self.server_port}/s3cret"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = 400 if len(body.get("content", "")) > 2000 else self.server.status
        if status == 200:
            self.server.bodies.append(body)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *args):
        pass
