package stormcql.embedded;

/** The classes that one place of the grouping has held. Storm groups by Java's hash, which differs between "7" and 7. */
final class KeyClasses {
    private Class<?> first;
    private boolean hasLong;
    /** The last seen of Integer, Short and Byte, which all hash alike. */
    private Class<?> narrow;
    /** Whether a key was one that hashes differently as a Long and as an Integer. */
    private boolean hasNegativeInt;

    /** Notes a key. Gives another class seen here whose equal keys may go to other tasks, or else null. */
    Class<?> clash(Object key) {
        Class<?> type = key.getClass();
        if (first == null) {
            first = type;
        }
        if (!isWhole(type) || !isWhole(first)) {
            return type == first ? null : first;
        }
        long number = ((Number) key).longValue();
        hasNegativeInt |= number < 0 && number >= Integer.MIN_VALUE;
        if (type == Long.class) {
            hasLong = true;
            return hasNegativeInt ? narrow : null;
        }
        narrow = type;
        return hasNegativeInt && hasLong ? Long.class : null;
    }

    static boolean isWhole(Class<?> type) {
        return type == Long.class || type == Integer.class || type == Short.class || type == Byte.class;
    }
}
