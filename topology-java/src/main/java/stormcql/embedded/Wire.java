package stormcql.embedded;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The numbers of the protocol, which {@code src/engine/embedded/wire.rs} explains. */
final class Wire {
    static final byte SETUP = 1;
    static final byte BATCH = 2;
    static final byte READY = 3;
    static final byte ROWS = 4;
    static final byte DONE = 5;
    static final byte SAVED = 6;
    static final byte FIGURES = 7;
    static final byte FAILED = 8;

    static final int ANCHORED = 1;
    static final int CHECKPOINT = 2;

    static final byte NULL = 0;
    static final byte INT = 1;
    static final byte LONG = 2;
    static final byte FLOAT = 3;
    static final byte DOUBLE = 4;
    static final byte BOOLEAN = 5;
    static final byte TEXT = 6;
    static final byte BYTES = 7;
    static final byte LIST = 8;
    static final byte MAP = 9;
    static final byte JSON = 10;

    private Wire() {}

    static Object readField(ByteBuffer from) {
        byte tag = from.get();
        switch (tag) {
            case NULL: return null;
            case INT: return from.getInt();
            case LONG: return from.getLong();
            case FLOAT: return from.getFloat();
            case DOUBLE: return from.getDouble();
            case BOOLEAN: return from.get() != 0;
            case TEXT: return new String(readBytes(from), StandardCharsets.UTF_8);
            case BYTES: return readBytes(from);
            case LIST: return readFields(from, from.getInt());
            case MAP: return readMap(from);
            default: throw new IllegalStateException("a field has the unknown tag " + tag);
        }
    }

    static List<Object> readFields(ByteBuffer from, int count) {
        List<Object> values = new ArrayList<>(count);
        for (int index = 0; index < count; index++) {
            values.add(readField(from));
        }
        return values;
    }

    private static byte[] readBytes(ByteBuffer from) {
        byte[] bytes = new byte[from.getInt()];
        from.get(bytes);
        return bytes;
    }

    private static Map<Object, Object> readMap(ByteBuffer from) {
        Map<Object, Object> map = new HashMap<>();
        for (int left = from.getInt(); left > 0; left--) {
            map.put(readField(from), readField(from));
        }
        return map;
    }
}
