package stormcql.user;

import com.google.gson.JsonElement;

/** A column's type, for code outside this package that gives the worker values as user code does. */
public final class ColumnType {
    private final Type type;

    /** From the JSON of a column. */
    public ColumnType(JsonElement column) {
        type = Setup.GSON.fromJson(column, Setup.Column.class).type;
    }

    public boolean takesWholeNumbers() {
        return type.kind == Type.Kind.INT || type.kind == Type.Kind.LONG || type.kind == Type.Kind.TIMESTAMP;
    }

    public boolean isDouble() {
        return type.kind == Type.Kind.DOUBLE;
    }

    public boolean isString() {
        return type.kind == Type.Kind.STRING;
    }

    /** What the worker fits to the column, or refuses. */
    public String json(Object value) {
        return Nested.write(value, type, new StringBuilder()).toString();
    }
}
