package stormcql.api;

import java.util.Map;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import stormcql.common.Failure;
import stormcql.embedded.QueryTask;
import stormcql.embedded.Script;
import stormcql.embedded.Wiring;

/**
 * Runs a script, in CQL or SQL, as one bolt of a topology.
 *
 * <pre>{@code
 * builder.setBolt("counts", new CqlQueryBolt(
 *         "CREATE INPUT STREAM words (word STRING) SOURCE StormTuples; CREATE OUTPUT STREAM o SINK StormTuples;"
 *         + "INSERT INTO o SELECT word, count(*) AS n FROM words GROUP BY word;"), 2)
 *     .fieldsGrouping("words", new Fields("word"));
 * }</pre>
 *
 * <p>Tuples fill the input that is named after their component, or else their stream, or else the only input. Each column
 * takes the field of its name. Rows leave on the default stream if the script has one output, and otherwise on streams
 * named after the outputs. Rows that update end in the field {@code row_kind}, which is {@code +I}, {@code -U}, {@code +U}
 * or {@code -D}.
 *
 * <p>A row is anchored to the tuple that caused it. One that time releases, as when a window closes, has no anchor.
 * Without checkpoints, a tuple is acked once the rows that it causes at once have been emitted, and a crash loses the
 * state. With the setting {@code stormcql.checkpoint.uri}, it is acked once a complete checkpoint holds it, so it counts at
 * least once.
 */
public final class CqlQueryBolt extends BaseRichBolt {
    private static final long serialVersionUID = 1L;

    /** The compiled script. */
    private final Script script;
    private transient QueryTask task;

    /**
     * Compiles a script. Its warnings are logged.
     *
     * @param script statements whose inputs and outputs all have the connector {@code StormTuples}
     * @throws CqlException if the script is refused
     */
    public CqlQueryBolt(String script) {
        this(CqlScript.of(script));
    }

    /**
     * Compiles a script with its settings and parameters. Its warnings are logged.
     *
     * @param script statements whose inputs and outputs all have the connector {@code StormTuples}
     * @throws CqlException if the script or a setting is refused
     */
    public CqlQueryBolt(CqlScript script) {
        try {
            this.script = Script.compile(script.toJson());
        } catch (Failure failure) {
            throw new CqlException(failure);
        }
    }

    /**
     * Gives the fields to group the only input on.
     *
     * @return as {@link #groupingFields(String)}
     * @throws IllegalStateException if the script has several inputs
     */
    public Fields groupingFields() {
        if (script.inputs.length > 1) {
            throw new IllegalStateException("the script has several inputs, so name one");
        }
        return new Fields(script.inputs[0].fields);
    }

    /**
     * Gives the fields to group an input on. A fields grouping on them is right for any number of tasks.
     *
     * @param input the input's name, in any letter case
     * @return no field if any grouping will do, or if the bolt {@linkplain #needsOneTask() needs one task}. Storm takes a
     *     grouping on no field as a global one
     * @throws IllegalArgumentException if the script reads no such input
     */
    public Fields groupingFields(String input) {
        for (Script.Stream stream : script.inputs) {
            if (stream.name.equalsIgnoreCase(input)) {
                return new Fields(stream.fields);
            }
        }
        throw new IllegalArgumentException("the script reads no input " + input);
    }

    /**
     * Says whether all tuples have to reach one task, as for a total without GROUP BY.
     *
     * @return true if no fields grouping keeps the results right
     */
    public boolean needsOneTask() {
        return script.needsOneTask;
    }

    /**
     * Checks now what each task checks as it starts: that the tuples have the inputs' columns, and that the groupings and the
     * number of tasks keep the results right.
     *
     * @param topology one that has this bolt
     * @param id the bolt's id in it
     * @throws CqlException if the bolt would fail to start, with the reason
     */
    public void check(StormTopology topology, String id) {
        try {
            Wiring.check(script, topology, id);
        } catch (Failure failure) {
            throw new CqlException(failure);
        }
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        for (int output = 0; output < script.outputs.length; output++) {
            declarer.declareStream(script.streamId(output), new Fields(script.outputs[output].fields));
        }
    }

    @Override
    public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector collector) {
        try {
            task = QueryTask.prepare(script, conf, context, collector);
        } catch (Failure failure) {
            throw new CqlException(failure);
        }
    }

    @Override
    public void execute(Tuple tuple) {
        if (task != null) {
            task.execute(tuple);
        }
    }

    @Override
    public void cleanup() {
        if (task != null) {
            task.stop();
        }
    }
}
