package stormcql.task;

import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.storm.Config;
import org.apache.storm.spout.ShellSpout;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.IRichSpout;

/** A ShellSpout whose command is only known on the machine that runs it. */
public final class CqlSpout extends CqlComponent implements IRichSpout {
    private static final long serialVersionUID = 1L;
    private static final long STOPPED_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    /** Null in all spouts but one, and in all of an application whose jar has its descriptor. */
    final CarriedDescriptor descriptor;
    private transient ShellSpout shell;

    public CqlSpout(Streams streams, boolean hasGuest, CarriedDescriptor descriptor) {
        super(streams, hasGuest);
        this.descriptor = descriptor;
    }

    @Override
    public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector collector) {
        Wakeups wakeups = Wakeups.join(conf, context);
        makeChild(conf, context, collector::reportError);
        child.metrics.paused = true;
        shell = new ShellSpout(child.command());
        shell.changeChildCWD(false);
        shell.open(child.shellConf(), context, new SpoutOutputCollector(collector) {
            @Override
            public List<Integer> emit(String stream, List<Object> tuple, Object id) {
                List<Integer> tasks = wakeups.wake(super.emit(stream, tuple, id));
                wakeups.wakeAckers();
                return tasks;
            }
        });
        child.started(shell::close);
        child.openGuest(conf, credentials);
    }

    private void whileRunning(Runnable call) {
        if (!child.isStopped()) {
            call.run();
        }
    }

    @Override
    public void nextTuple() {
        if (child.isStopped()) {
            LockSupport.parkNanos(STOPPED_NANOS);
        } else {
            shell.nextTuple();
        }
    }

    @Override
    public void ack(Object id) {
        whileRunning(() -> shell.ack(id));
    }

    @Override
    public void fail(Object id) {
        whileRunning(() -> shell.fail(id));
    }

    @Override
    public void activate() {
        whileRunning(shell::activate);
        child.metrics.paused = false;
    }

    @Override
    public void deactivate() {
        child.metrics.paused = true;
        whileRunning(shell::deactivate);
    }

    @Override
    public void close() {
        child.close();
    }

    @Override
    public Map<String, Object> getComponentConfiguration() {
        Map<String, Object> conf = new HashMap<>();
        // The worker limits what is in flight by bytes. A limit on tuples would stop its marks.
        conf.put(Config.TOPOLOGY_MAX_SPOUT_PENDING, null);
        // Storm 2 puts an empty map in each metric, and then cannot send it to another worker.
        // Nimbus merges a component's registrations with the topology's and the cluster's.
        conf.put(Config.TOPOLOGY_KRYO_REGISTER, Collections.singletonList(Collections.emptyMap().getClass().getName()));
        return conf;
    }
}
