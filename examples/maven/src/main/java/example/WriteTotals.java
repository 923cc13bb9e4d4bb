package example;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.Collections;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.FailedException;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.tuple.Tuple;

/** Appends each new total to a file, and so stands for any bolt of yours. */
final class WriteTotals extends BaseBasicBolt {
    private static final long serialVersionUID = 1L;

    private final String file;

    WriteTotals(String file) {
        this.file = file;
    }

    @Override
    public void execute(Tuple row, BasicOutputCollector collector) {
        // An update is the old row, as -U, and then the new one, as +U.
        if (row.getStringByField("row_kind").startsWith("-")) {
            return;
        }
        String line = row.getStringByField("page") + "," + row.getLongByField("visitors");
        try {
            Files.write(Paths.get(file), Collections.singleton(line), StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        } catch (IOException error) {
            throw new FailedException(error);
        }
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {}
}
