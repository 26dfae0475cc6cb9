"""What both peers stand on: our tables through plain SQL, tracing, and the two HTTP calls.

Their tools are ordinary functions. They use no MCP, check no token, hold no seats and keep no
audit log, so every difference but the framework is in their favour.
"""

import json
import os
from contextlib import asynccontextmanager
from uuid import uuid4

from fastapi import FastAPI
from opentelemetry import metrics, trace
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.instrumentation.psycopg import PsycopgInstrumentor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool
from pydantic import BaseModel

INSTRUCTIONS = "You rebook stranded travellers. Look up the booking, search, then rebook."
LIMIT = 300
MODEL = {"model": "instant", "base_url": os.environ["OPENAI_BASE_URL"], "api_key": "unused"}

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
metrics.set_meter_provider(MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())]))
PsycopgInstrumentor().instrument()

options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
pool = AsyncConnectionPool(os.environ["DATABASE_URL"], max_size=10, kwargs=options, open=False)


async def sql(statement, *parameters):
    async with pool.connection() as connection, connection.cursor() as cursor:
        await cursor.execute(statement, parameters)
        return await cursor.fetchall() if cursor.description else []


async def lookup_booking(booking_ref: str) -> str:
    """A booking's flights, hotels and status."""
    legs = await sql(
        "SELECT f.id, f.number, f.origin, f.destination, f.departs, f.arrives, f.status "
        "FROM travel_leg l JOIN travel_flight f ON f.id = l.flight_id WHERE l.booking_id = %s",
        booking_ref,
    )
    return json.dumps({"booking_ref": booking_ref, "legs": legs}, default=str)


async def search_alternatives(booking_ref: str) -> str:
    """Flights that the booking can have."""
    offers = await sql(
        "SELECT o.id AS flight_id, o.departs, o.arrives, o.price FROM travel_leg l "
        "JOIN travel_flight f ON f.id = l.flight_id "
        "JOIN travel_flight o ON (o.origin, o.destination) = (f.origin, f.destination) "
        "WHERE l.booking_id = %s AND o.status <> 'cancelled' AND o.seats > 0 "
        "ORDER BY o.arrives LIMIT 5",
        booking_ref,
    )
    return json.dumps({"offers": offers}, default=str)


async def rebook(booking_ref: str, flight_id: str) -> str:
    """Move the booking to an offer from search_alternatives."""
    await sql(
        "WITH sold AS (UPDATE travel_flight SET seats = seats - 1 WHERE id = %s AND seats > 0 "
        "RETURNING id, price), moved AS (UPDATE travel_leg SET flight_id = sold.id FROM sold "
        "WHERE booking_id = %s) INSERT INTO peer_charges SELECT %s, price FROM sold",
        flight_id,
        booking_ref,
        booking_ref,
    )
    return json.dumps({"booked": flight_id})


class NewRun(BaseModel):
    message: str
    bookingRef: str


class Decision(BaseModel):
    approved: bool


def serve(set_up, start, resume):
    """`/shortcut` paths make one model call, as we do: reads come first, and no words after."""

    @asynccontextmanager
    async def lifespan(app):
        async with pool:
            await set_up()
            yield

    app = FastAPI(lifespan=lifespan)
    FastAPIInstrumentor.instrument_app(app, exclude_spans=["receive", "send"])

    @app.get("/health")
    async def health():
        return {}

    @app.post("/{mode}/runs", status_code=202)
    async def start_run(mode: str, body: NewRun):
        text, run_id = f"{body.message} My booking is {body.bookingRef}.", str(uuid4())
        if "shortcut" in mode:
            text += await lookup_booking(body.bookingRef) + await search_alternatives(
                body.bookingRef
            )
        call = await start(run_id, text, mode)
        [flight] = await sql("SELECT price FROM travel_flight WHERE id = %s", call["flight_id"])
        assert flight["price"] > LIMIT
        return {"pendingApproval": {"approvalId": run_id, "amount": flight["price"]}}

    @app.post("/{mode}/approvals/{run_id}")
    async def decide(mode: str, run_id: str, body: Decision):
        return {"run": {"state": "completed", "reply": await resume(run_id, body.approved, mode)}}

    return app
