"""Prints every event, and resumes where it stopped. It needs only `pip install nats-py`."""

import asyncio
import json
import os

import nats


async def main() -> None:
    user = os.environ.get("NATS_USER")
    connection = await nats.connect(
        os.environ["NATS_URL"].split(","),
        user=user,
        password=os.environ.get("NATS_PASSWORD"),
        # A user may listen for replies only under its own name.
        inbox_prefix=f"_INBOX.{user}" if user else "_INBOX",
    )
    events = await connection.jetstream().pull_subscribe(
        "remuda.events.v1.>", durable="print-events", stream="REMUDA_EVENTS"
    )
    while True:
        try:
            messages = await events.fetch(batch=100, timeout=5)
        except asyncio.TimeoutError:
            continue
        for message in messages:
            event = json.loads(message.data)
            print(event["time"], event["type"], event.get("subject", ""), flush=True)
            await message.ack()


asyncio.run(main())
