package example;

import org.apache.storm.StormSubmitter;
import stormcql.api.CqlApplication;
import stormcql.api.CqlScript;

/** Submits a whole script, with its own source and sink. The variable BROKERS says where Kafka is. */
public final class Traffic {
    private Traffic() {}

    public static void main(String[] arguments) throws Exception {
        String seconds = arguments.length > 0 ? arguments[0] : "60";
        CqlApplication app = CqlApplication.compile(CqlScript.fromResource("traffic.sql").param("seconds", seconds));
        StormSubmitter.submitTopology(app.name(), app.config(), app.topology(), app.submitOptions());
    }
}
