package stormcql.task;

import java.io.IOException;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.utils.Utils;
import stormcql.app.JarLayout;
import stormcql.app.Scratch;
import stormcql.common.Failure;

/**
 * A descriptor that travels inside the topology, since it was compiled after the jar was built. Storm shows and logs
 * the configuration, so it is not there. Nimbus takes 1 MiB in all, so it is compressed, and only one spout has it.
 */
public final class CarriedDescriptor implements Serializable {
    private static final long serialVersionUID = 1L;

    private final byte[] compressed;

    public CarriedDescriptor(String json) {
        compressed = Utils.gzip(json.getBytes(StandardCharsets.UTF_8));
    }

    /** Gives a folder of the task's own, with the descriptor that this spout carries. */
    static Scratch unpack(String carrier, TopologyContext context) {
        Object spout = Utils.getSetComponentObject(context.getRawTopology().get_spouts().get(carrier).get_spout_object());
        try {
            Scratch scratch = new Scratch();
            Files.write(scratch.folder.resolve(JarLayout.DESCRIPTOR), Utils.gunzip(((CqlSpout) spout).descriptor.compressed));
            return scratch;
        } catch (IOException error) {
            throw new Failure(null, "cannot write the descriptor into java.io.tmpdir: " + error.getMessage(), error);
        }
    }
}
