"""Fills and checks the topics of the stream rows, with librdkafka.

Event n is sample n of the generator's, repeated as needed, with a `trace_id` of its own. It is in partition n % PARTITIONS.
"""

import json
import re
import sys
import uuid

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from protocol import serve

CLIENT = {"bootstrap.servers": sys.argv[1], "log_level": 2}
PARTITIONS = int(sys.argv[2])
FIRST_TRACE_ID = 2**63 - 1
TRACE_ID = re.compile(rb',"trace_id":(\d+)(?=[,}])')
PATIENCE = 60

admin = AdminClient(CLIENT)
with open(sys.argv[3], "rb") as lines:
    samples = [line[: line.rindex(b',"trace_id"')].split(b"\t") for line in lines]
is_canary = [b'"domain":"canary"' in value for _, value in samples]


def fill(topic, count, compression):
    producer = Producer(CLIENT | {"compression.type": compression, "enable.idempotence": True, "linger.ms": 20})
    for number in range(count):
        key, value = samples[number % len(samples)]
        producer.produce(topic, b'%b,"trace_id":%d}' % (value, FIRST_TRACE_ID - number), key, number % PARTITIONS)
        if number % 20_000 == 0:
            producer.flush()
    producer.flush()
    if sum(ends(topic, False)) != count:
        raise RuntimeError("some events were not delivered")


def ends(topic, committed):
    wanted = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in range(PARTITIONS)}
    level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
    found = admin.list_offsets(wanted, isolation_level=level)
    return [found[it].result(PATIENCE).offset for it in wanted]


def read(topic):
    settings = {"group.id": str(uuid.uuid4()), "enable.auto.commit": False, "enable.partition.eof": True}
    settings |= {"isolation.level": "read_committed", "fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 5}
    consumer = Consumer(CLIENT | settings)
    try:
        unread = set(range(PARTITIONS))
        consumer.assign([TopicPartition(topic, partition, -2) for partition in unread])
        while unread:
            for message in consumer.consume(5000, 0.1):
                if not message.error():
                    yield message
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
                else:
                    raise KafkaException(message.error())
    finally:
        consumer.close()


def parse(value):
    """A missing field and a null are the same."""
    return json.loads(value, object_hook=lambda row: {name: it for name, it in row.items() if it is not None})


def check(topic, offsets, body):
    """Raises unless the topic has each event below the offsets once, in order. Gives [append time in ms, messages]."""
    seen, latest, checked, times = set(), {}, {}, {}
    for message in read(topic):
        value = message.value()
        trace = TRACE_ID.match(value, value.rindex(b',"trace_id"'))
        number = FIRST_TRACE_ID - int(trace[1])
        rest = value[: trace.start()] + value[trace.end() :]
        index = number % len(samples)
        key, source = samples[index]
        if number in seen:
            raise AssertionError(f"event {number} is there twice")
        route = (number % PARTITIONS, message.partition())
        if number < latest.get(route, 0):
            raise AssertionError(f"event {number} is out of order")
        if checked.get(index) != rest:
            expected = parse(source + b"}")
            for slot in expected["revision"]["content_slots"].values() if body else ():
                slot["content_body"] = body
            if parse(rest) != expected:
                raise AssertionError(f"event {number} has changed: {value}")
            checked[index] = rest
        if message.key() != key:
            raise AssertionError(f"event {number} has another key")
        seen.add(number)
        latest[route] = number
        time = message.timestamp()[1]
        times[time] = times.get(time, 0) + 1
    taken = (offset * PARTITIONS + int(partition) for partition, end in offsets.items() for offset in range(end))
    wanted = {number for number in taken if not is_canary[number % len(samples)]}
    if seen != wanted:
        raise AssertionError(f"{len(wanted - seen)} events missing, {len(seen - wanted)} extra")
    return sorted(map(list, times.items()))


serve(fill, ends, check)
