import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scfe_core.wire.frames import (
    MAX_BODY_BYTES,
    MAX_HEADER_BYTES,
    Decoder,
    Frame,
    FrameError,
    Message,
    encode,
)
from scfe_core.wire.peer_link import Block
from scfe_core.wire.socket_channel import Abort, Bye, Heartbeat

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)
read_sizes = st.lists(st.integers(1, 40), min_size=1, max_size=5)


class Sample(Message):
    text: str
    value: float


samples = st.builds(Sample, text=st.text(max_size=20), value=st.floats(allow_nan=False, allow_infinity=False))


def decode(stream, sizes=(1 << 30,)):
    """Feeds a decoder as a socket would, in reads of these sizes in turn."""
    decoder, frames, reads = Decoder(), [], 0
    while stream:
        count = min(sizes[reads % len(sizes)], len(decoder.space), len(stream))
        assert count, "the decoder has no room, which a socket would take for the end of the stream"
        decoder.space[:count] = stream[:count]
        stream, reads = stream[count:], reads + 1
        if frame := decoder.advance(count):
            frames.append(frame)
    return frames


@pytest.mark.parametrize(
    ("message", "body", "on_the_wire"),
    [
        (Heartbeat(), b"", b"\0\0\0\x0c\0\0\0\0Heartbeat {}"),
        (Bye(), b"", b"\0\0\0\x06\0\0\0\0Bye {}"),
        (Abort(lost="bob"), b"", b'\0\0\0\x23\0\0\0\0Abort {"lost":"bob","refusal":null}'),
        (Abort(refusal="é"), b"", b'\0\0\0\x22\0\0\0\0Abort {"lost":null,"refusal":"\xc3\xa9"}'),
        (
            Block(purpose="x", dtype="uint16", shape=(1,)),
            b"\x01\x02",
            b'\0\0\0\x32\0\0\0\x02Block {"purpose":"x","dtype":"uint16","shape":[1]}\x01\x02',
        ),
    ],
)
def test_the_format_is_that_of_protocol_version_1(message, body, on_the_wire):
    assert encode(message, body) == on_the_wire
    (frame,) = decode(on_the_wire)
    assert (frame.parse(type(message)), frame.body, frame.size) == (message, body, len(on_the_wire))


@seeded
@given(st.lists(st.tuples(samples, st.binary(max_size=50)), max_size=5), read_sizes)
def test_frames_survive_any_split_into_reads(sent, sizes):
    frames = decode(b"".join(encode(*each) for each in sent), sizes)
    assert [(frame.parse(Sample), frame.body) for frame in frames] == sent


@seeded
@given(samples, st.binary(max_size=50), st.data())
def test_a_frame_cut_short_is_never_delivered(message, body, data):
    whole = encode(message, body)
    assert len(decode(whole + whole[: data.draw(st.integers(0, len(whole) - 1))])) == 1


@seeded
@given(st.lists(st.sampled_from([b"\0" * 4, b"\0\0\0\1", b"\0\0\0\5"]) | st.binary(max_size=6)), read_sizes)
def test_any_bytes_give_exactly_their_frames_or_a_frame_error(pieces, sizes):
    rest, expected = b"".join(pieces), []
    while len(rest) >= 8:
        header, body = struct.unpack(">II", rest[:8])
        if header > MAX_HEADER_BYTES or body > MAX_BODY_BYTES:
            with pytest.raises(FrameError):
                decode(b"".join(pieces), sizes)
            return
        if len(rest) >= 8 + header + body:
            expected.append(Frame(rest[8 : 8 + header], rest[8 + header : 8 + header + body]))
        rest = rest[8 + header + body :]
    assert decode(b"".join(pieces), sizes) == expected


def test_the_size_is_judged_from_the_prefix_alone():
    assert decode(struct.pack(">II", MAX_HEADER_BYTES, MAX_BODY_BYTES)) == []
    for sizes in ((MAX_HEADER_BYTES + 1, 0), (0, MAX_BODY_BYTES + 1)):
        with pytest.raises(FrameError, match="oversized"):
            decode(struct.pack(">II", *sizes))
    with pytest.raises(ValueError, match="too large"):
        encode(Bye(), bytes(MAX_BODY_BYTES + 1))


@pytest.mark.parametrize(
    "header",
    [
        b"",
        b'Samples {"text":"secret","value":1}',
        b'Sample {"text":"secret"}',
        b'Sample {"text":"secret","value":"1"}',
        b'Sample {"text":"secret","value":NaN}',
        b'Sample {"text":"secret","value":1e999}',
        b'Sample {"text":"secret","value":1,"more":2}',
        b'Sample {"text":"secret\xff","value":1}',
        pytest.param(b"Sample " + b"[" * 100_000, id="deep"),
    ],
)
def test_a_malformed_header_is_refused_and_never_quoted(header):
    with pytest.raises(FrameError) as caught:
        Frame(bytearray(header), bytearray()).parse(Sample)
    assert "secret" not in str(caught.value)
