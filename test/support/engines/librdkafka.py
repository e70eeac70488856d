"""librdkafka, the judge of what a topic holds. Bytes cross as Latin-1 text."""

import sys
import time
import uuid

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from protocol import serve

CLIENT = {"bootstrap.servers": sys.argv[1], "log_level": 2}
PATIENCE = 60
admin = AdminClient(CLIENT)
producers = {}


def to_bytes(text):
    return None if text is None else text.encode("latin-1")


def to_text(data):
    return None if data is None else data.decode("latin-1")


def finish(futures):
    return [future.result(PATIENCE) for future in futures.values()]


def partitions_of(topic):
    found = admin.list_topics(timeout=PATIENCE).topics.get(topic)
    return found.partitions if found else {}


def await_partitions(topic, count):
    while len([it for it in partitions_of(topic).values() if it.leader >= 0]) != count:
        time.sleep(0.02)


def topics():
    return list(admin.list_topics(timeout=PATIENCE).topics)


def create_topic(topic, partitions, replicas, config):
    finish(admin.create_topics([NewTopic(topic, partitions, replicas, config=config)]))
    await_partitions(topic, partitions)


def add_partitions(topic, total):
    finish(admin.create_partitions([NewPartitions(topic, total)]))
    await_partitions(topic, total)


def delete_topic(topic):
    finish(admin.delete_topics([topic]))
    await_partitions(topic, 0)


def delete_records(topic, partition, before):
    finish(admin.delete_records([TopicPartition(topic, partition, before)]))


def producer_for(compression, transactional_id):
    if (compression, transactional_id) not in producers:
        settings = {"compression.type": compression, "partitioner": "murmur2_random", "enable.idempotence": True}
        settings |= {"message.max.bytes": 2**25, "batch.size": 2**19, "queue.buffering.max.messages": 0}
        if transactional_id:
            settings["transactional.id"] = transactional_id
        producer = producers[compression, transactional_id] = Producer(CLIENT | settings)
        if transactional_id:
            producer.init_transactions(PATIENCE)
    return producers[compression, transactional_id]


def produce(topic, messages, compression, transaction, producer):
    client = producer_for(compression, transaction and producer)
    # Otherwise it learns of a new topic, or of new partitions, only after a while.
    client.list_topics(topic, PATIENCE)
    failures = []
    if transaction:
        client.begin_transaction()
    for it in messages:
        headers = [(name, to_bytes(value)) for name, value in it["headers"]]
        options = {name: it[name] for name in ("partition", "timestamp") if name in it}
        report = lambda error, _: error and failures.append(error)
        client.produce(topic, to_bytes(it["value"]), to_bytes(it["key"]), headers=headers, on_delivery=report, **options)
    if client.flush(PATIENCE) or failures:
        raise RuntimeError(f"not delivered: {failures[:1]}")
    if transaction in ("commit", "abort"):
        end_transaction(producer, transaction, compression)


def end_transaction(producer, outcome, compression="none"):
    client = producer_for(compression, producer)
    (client.commit_transaction if outcome == "commit" else client.abort_transaction)(PATIENCE)


def read(topic, isolation):
    settings = {"group.id": str(uuid.uuid4()), "enable.auto.commit": False, "enable.partition.eof": True}
    settings |= {"isolation.level": isolation, "check.crcs": True, "fetch.wait.max.ms": 10}
    consumer = Consumer(CLIENT | settings)
    try:
        unread = set(partitions_of(topic))
        consumer.assign([TopicPartition(topic, partition, -2) for partition in unread])
        messages = []
        while unread:
            it = consumer.poll(PATIENCE)
            if it is None:
                raise TimeoutError(f"partitions {unread} of {topic} did not end")
            if not it.error():
                headers = [[name, to_text(value)] for name, value in it.headers() or []]
                place = {"partition": it.partition(), "offset": it.offset(), "timestamp": it.timestamp()[1]}
                messages.append(place | {"key": to_text(it.key()), "value": to_text(it.value()), "headers": headers})
            elif it.error().code() == KafkaError._PARTITION_EOF:
                unread.discard(it.partition())
            else:
                raise KafkaException(it.error())
        return sorted(messages, key=lambda it: (it["partition"], it["offset"]))
    finally:
        consumer.close()


def offsets(group, topic):
    [found] = finish(admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)]))
    return {it.partition: it.offset for it in found.topic_partitions if it.topic == topic}


def set_offset(group, topic, partition, offset):
    wanted = ConsumerGroupTopicPartitions(group, [TopicPartition(topic, partition, offset)])
    [result] = finish(admin.alter_consumer_group_offsets([wanted]))
    if result.topic_partitions[0].error:
        raise KafkaException(result.topic_partitions[0].error)


def delete_group(group):
    finish(admin.delete_consumer_groups([group]))


def members(group):
    [found] = finish(admin.describe_consumer_groups([group]))
    return [sorted(it.partition for it in member.assignment.topic_partitions) for member in found.members]


serve(
    topics, create_topic, add_partitions, delete_topic, delete_records, produce, end_transaction, read,
    offsets, set_offset, delete_group, members,
)  # fmt: skip
