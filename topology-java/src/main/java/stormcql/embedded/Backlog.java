package stormcql.embedded;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.storm.tuple.Tuple;

/** The batches whose tuples are not acked yet, from the one being filled to those that wait for a checkpoint. */
final class Backlog {
    /** With so many under way, the executor waits, and Storm's backpressure does the rest. */
    private static final int WINDOW = 8;
    private static final long LINGER_MILLIS = 1;
    /** The process learns the time at least so often. */
    private static final long TICK_MILLIS = 50;

    private final Batch.Builder open = new Batch.Builder();
    private final Deque<Batch> unsent = new ArrayDeque<>();
    private final Deque<Batch> unanswered = new ArrayDeque<>();
    private final Deque<Batch> unsaved = new ArrayDeque<>();
    /** Null without checkpoints. */
    private final Pace pace;
    /** Null while there is none. */
    private QueryProcess process;
    private long lastNumber;
    private long openedAt;
    private long finishedAt;
    private boolean isClosed;

    Backlog(Pace pace) {
        this.pace = pace;
        finishedAt = now();
    }

    /** Unlike the clock that the batches carry, this never jumps. */
    private static long now() {
        return TimeUnit.NANOSECONDS.toMillis(System.nanoTime());
    }

    private boolean hasRoom() {
        return unsent.size() + unanswered.size() < WINDOW;
    }

    /** Gives false if the task has stopped. */
    synchronized boolean add(Tuple tuple, Senders.Sender sender, boolean isTracked) throws InterruptedException {
        while (open.isFull() && !isClosed) {
            if (hasRoom()) {
                finish(now());
                notifyAll();
            } else {
                wait();
            }
        }
        if (isClosed) {
            return false;
        }
        open.add(tuple, sender, isTracked);
        if (open.count == 1) {
            openedAt = now();
            notifyAll();
        }
        return true;
    }

    private void finish(long now) {
        boolean checkpoint = pace != null && now >= pace.dueAt();
        Batch batch = open.finish(++lastNumber, System.currentTimeMillis(), checkpoint);
        if (checkpoint) {
            pace.asked();
        } else if (pace != null && batch.count > 0) {
            pace.sent(batch, now);
        }
        unsent.add(batch);
        finishedAt = now;
    }

    /** Waits for the next batch, and sends it. Gives false once the task has stopped. */
    boolean sendNext() throws InterruptedException {
        Batch batch;
        QueryProcess to;
        synchronized (this) {
            while (!isClosed && (process == null || unsent.isEmpty())) {
                awaitBatch();
            }
            if (isClosed) {
                return false;
            }
            batch = unsent.remove();
            unanswered.add(batch);
            to = process;
        }
        to.send(Wire.BATCH, batch.body);
        return true;
    }

    private void awaitBatch() throws InterruptedException {
        if (process == null || !hasRoom()) {
            wait();
            return;
        }
        long now = now();
        long due = open.count > 0 ? openedAt + LINGER_MILLIS
                : Math.min(finishedAt + TICK_MILLIS, pace == null ? Long.MAX_VALUE : pace.dueAt());
        if (now >= due) {
            finish(now);
        } else {
            wait(due - now);
        }
    }

    /** The batch that the process's rows are from. */
    synchronized Batch oldest() {
        return unanswered.element();
    }

    /** The oldest batch has given all its rows. Gives it, if its tuples can now be acked. */
    synchronized Batch answered(boolean gaveRows) {
        boolean hadRoom = hasRoom();
        Batch batch = unanswered.remove();
        if (!hadRoom) {
            notifyAll();
        }
        if (pace == null) {
            return batch;
        } else if (batch.count > 0 || gaveRows) {
            unsaved.add(batch);
        }
        if (batch.count == 0 && gaveRows) {
            pace.changed(now());
        }
        return null;
    }

    /** Gives the batches up to this one, which a checkpoint holds. */
    synchronized List<Batch> saved(long number) {
        List<Batch> saved = new ArrayList<>();
        while (!unsaved.isEmpty() && unsaved.element().number <= number) {
            saved.add(unsaved.remove());
        }
        return saved;
    }

    /** The process has ended. */
    synchronized void suspend() {
        process = null;
    }

    /** Has a new process, whose state ends with the batch {@code saved}, sent all after that. Gives those before. */
    synchronized List<Batch> resume(QueryProcess next, long saved) {
        unsaved.addAll(unanswered);
        unanswered.clear();
        List<Batch> done = saved(saved);
        while (!unsaved.isEmpty()) {
            unsent.addFirst(unsaved.removeLast());
        }
        if (pace != null && !unsent.isEmpty()) {
            // The batch that asked for their checkpoint may have been an empty one, which is not kept.
            pace.hurry();
        }
        process = next;
        notifyAll();
        return done;
    }

    synchronized void close() {
        isClosed = true;
        notifyAll();
    }
}
