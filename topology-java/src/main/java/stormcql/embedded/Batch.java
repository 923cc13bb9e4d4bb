package stormcql.embedded;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.storm.tuple.Tuple;
import stormcql.user.ColumnType;

/** Tuples as the process is sent them. It is kept until they are acked, so that another process can be sent it too. */
final class Batch {
    /** Its number, the clock and its flags. */
    private static final int HEAD = 17;
    private static final int MAX_TUPLES = 2048;
    private static final int MAX_BYTES = 64 << 10;

    final long number;
    final byte[] body;
    final int count;
    /** By their places, with null for one that Storm does not track. It ends at the last that Storm does. */
    final List<Tuple> tuples;

    private Batch(long number, byte[] body, int count, List<Tuple> tuples) {
        this.number = number;
        this.body = body;
        this.count = count;
        this.tuples = tuples;
    }

    /** The batch that is being filled. */
    static final class Builder {
        private ByteBuffer bytes = ByteBuffer.allocate(2 * MAX_BYTES);
        private List<Tuple> tuples = new ArrayList<>();
        int count;

        Builder() {
            moveTo(HEAD);
        }

        boolean isFull() {
            return count >= MAX_TUPLES || bytes.position() >= MAX_BYTES;
        }

        void add(Tuple tuple, Senders.Sender sender, boolean isTracked) {
            int start = bytes.position();
            try {
                room(4).putInt(sender.number);
                for (int column = 0; column < sender.places.length; column++) {
                    int place = sender.places[column];
                    write(place < 0 ? null : tuple.getValue(place), sender.types[column]);
                }
            } catch (RuntimeException ofTheTuple) {
                moveTo(start);
                throw ofTheTuple;
            }
            if (isTracked) {
                while (tuples.size() < count) {
                    tuples.add(null);
                }
                tuples.add(tuple);
            }
            count++;
        }

        private void write(Object value, ColumnType type) {
            if (value == null) {
                room(1).put(Wire.NULL);
            } else if (KeyClasses.isWhole(value.getClass()) && type.takesWholeNumbers()) {
                room(9).put(Wire.LONG).putLong(((Number) value).longValue());
            } else if (value instanceof Double && type.isDouble()) {
                room(9).put(Wire.DOUBLE).putDouble((Double) value);
            } else {
                boolean isText = value instanceof String && type.isString();
                byte[] text = (isText ? (String) value : type.json(value)).getBytes(StandardCharsets.UTF_8);
                room(5 + text.length).put(isText ? Wire.TEXT : Wire.JSON).putInt(text.length).put(text);
            }
        }

        private ByteBuffer room(int size) {
            if (bytes.remaining() < size) {
                int used = bytes.position();
                bytes = ByteBuffer.allocate(Math.max(2 * used, used + size)).put(bytes.array(), 0, used);
            }
            return bytes;
        }

        /** Java 8's ByteBuffer has no such method of its own. */
        private void moveTo(int position) {
            Buffer buffer = bytes;
            buffer.position(position);
        }

        Batch finish(long number, long clock, boolean checkpoint) {
            int flags = (tuples.isEmpty() ? 0 : Wire.ANCHORED) | (checkpoint ? Wire.CHECKPOINT : 0);
            bytes.putLong(0, number).putLong(8, clock).put(16, (byte) flags);
            Batch batch = new Batch(number, Arrays.copyOf(bytes.array(), bytes.position()), count, tuples);
            bytes = bytes.capacity() > 2 * MAX_BYTES ? ByteBuffer.allocate(2 * MAX_BYTES) : bytes;
            moveTo(HEAD);
            tuples = new ArrayList<>();
            count = 0;
            return batch;
        }
    }
}
