package stormcql.embedded;

/** Says when to take a checkpoint. Times are in milliseconds. */
final class Pace {
    /** What waits for a checkpoint is on the worker's heap. */
    private static final int MAX_TUPLES = 100_000;
    private static final long MAX_BYTES = 32 << 20;
    /** After so long without a tuple, the spouts may be waiting for acks. */
    private static final long QUIET = 5;
    private static final long NEVER = Long.MAX_VALUE;

    private final long interval;
    private final long longestHold;
    private final long stallingCount;
    /** Of all that has happened since the last checkpoint was asked for. */
    private long dueAt = NEVER;
    private long held;
    private long bytes;
    private long lastTupleAt;

    /**
     * A tuple waits for no more than {@code longestHold}. So many as {@code stallingCount} may be this task's share of
     * what stops the spouts.
     */
    Pace(long interval, long longestHold, long stallingCount) {
        this.interval = interval;
        this.longestHold = longestHold;
        this.stallingCount = stallingCount;
    }

    void changed(long now) {
        dueAt = Math.min(dueAt, now + Math.min(interval, Integer.MAX_VALUE));
    }

    void sent(Batch batch, long now) {
        changed(now);
        held += batch.tuples.size();
        bytes += batch.body.length;
        lastTupleAt = now;
        if (held >= MAX_TUPLES || bytes >= MAX_BYTES) {
            dueAt = now;
        } else if (held > 0) {
            dueAt = Math.min(dueAt, now + longestHold);
        }
    }

    void hurry() {
        dueAt = Long.MIN_VALUE;
    }

    long dueAt() {
        return held >= stallingCount ? Math.min(dueAt, lastTupleAt + QUIET) : dueAt;
    }

    void asked() {
        dueAt = NEVER;
        held = 0;
        bytes = 0;
    }
}
