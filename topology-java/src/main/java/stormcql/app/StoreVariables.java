package stormcql.app;

import com.google.gson.JsonElement;
import java.io.File;
import java.io.IOException;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.parsers.ParserConfigurationException;
import javax.xml.transform.TransformerException;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.dom.DOMSource;
import javax.xml.transform.stream.StreamResult;
import org.xml.sax.SAXException;
import stormcql.common.Failure;
import stormcql.common.Json;

/** The submitter's configuration of S3 and HDFS, which goes to the tasks among the {@code ${env:...}} values. */
public final class StoreVariables {
    /** The worker takes this off again. No shell's variable has such a name. */
    private static final String PREFIX = "store.";
    private static final Pattern S3 = Pattern.compile("(?i)s3a?:/");
    private static final Pattern HDFS = Pattern.compile("(?i)hdfs:/");
    /** Not those of roles, which are a machine's own, nor those of other services. */
    private static final Pattern AWS = Pattern.compile("AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|(DEFAULT_)?REGION"
            + "|ENDPOINT(_URL(_S3)?)?|CA_BUNDLE|SERVER_SIDE_ENCRYPTION|SSE_.*|SKIP_SIGNATURE|VIRTUAL_HOSTED_STYLE_REQUEST"
            + "|S3_EXPRESS|USE_DUALSTACK_ENDPOINT|REQUEST_PAYER|CHECKSUM_ALGORITHM|UNSIGNED_PAYLOAD|DISABLE_BULK_DELETE)");
    private static final List<String> HADOOP = Arrays.asList("HADOOP_USER_NAME", "HADOOP_PROXY_USER", "KRB5_CLIENT_KTNAME");
    private static final List<String> SITE_FILES = Arrays.asList("core-site.xml", "hdfs-site.xml");
    /** All of a topology's credentials are one node in ZooKeeper, which takes a megabyte. */
    private static final int LONGEST_SITE_FILE = 400_000;

    private StoreVariables() {}

    /** Only those of the stores that the application names, so that no other keys leave the machine. */
    public static Map<String, String> usedBy(Descriptor descriptor, Settings settings) {
        List<String> addresses = new ArrayList<>();
        addresses.add(settings.checkpoints());
        addPaths(Json.GSON.toJsonTree(descriptor.components), addresses);
        addresses.replaceAll(Environment::fill);
        return of(addresses.stream().anyMatch(address -> S3.matcher(address).lookingAt()),
                addresses.stream().anyMatch(address -> HDFS.matcher(address).lookingAt()));
    }

    /** This process's, for an application that was once sent values of these names. */
    public static Map<String, String> again(Set<String> names) {
        List<String> ours = names.stream().filter(name -> name.startsWith(PREFIX)).collect(Collectors.toList());
        return of(ours.stream().anyMatch(name -> name.startsWith(PREFIX + "AWS_")),
                ours.stream().anyMatch(name -> !name.startsWith(PREFIX + "AWS_")));
    }

    private static Map<String, String> of(boolean usesS3, boolean usesHdfs) {
        Map<String, String> values = new HashMap<>();
        System.getenv().forEach((name, value) -> {
            if (!value.isEmpty() && ((usesS3 && AWS.matcher(name).matches()) || (usesHdfs && HADOOP.contains(name)))) {
                values.put(PREFIX + name, value);
            }
        });
        File folder = usesHdfs ? hadoopFolder() : null;
        for (String name : SITE_FILES) {
            if (folder != null && new File(folder, name).exists()) {
                values.put(PREFIX + name, withIncludes(new File(folder, name)));
            }
        }
        return values;
    }

    /** The {@code path} of each source, sink and lookup. */
    private static void addPaths(JsonElement json, List<String> paths) {
        if (json.isJsonArray()) {
            json.getAsJsonArray().forEach(element -> addPaths(element, paths));
        } else if (json.isJsonObject()) {
            json.getAsJsonObject().entrySet().forEach(member -> addPaths(member.getValue(), paths));
            JsonElement properties = json.getAsJsonObject().get("properties");
            if (properties != null && properties.isJsonObject() && properties.getAsJsonObject().has("path")) {
                paths.add(properties.getAsJsonObject().get("path").getAsString());
            }
        }
    }

    private static File hadoopFolder() {
        String folder = System.getenv().getOrDefault("HADOOP_CONF_DIR", "");
        if (folder.isEmpty()) {
            String home = System.getenv().getOrDefault("HADOOP_HOME", "");
            return home.isEmpty() ? null : new File(home, "etc/hadoop");
        }
        if (SITE_FILES.stream().noneMatch(name -> new File(folder, name).exists())) {
            throw new Failure("HADOOP_CONF_DIR is " + folder + ", which has no " + String.join(" or ", SITE_FILES));
        }
        return new File(folder);
    }

    private static String withIncludes(File file) {
        DocumentBuilderFactory parsers = DocumentBuilderFactory.newInstance();
        parsers.setNamespaceAware(true);
        parsers.setXIncludeAware(true);
        parsers.setIgnoringComments(true);
        StringWriter text = new StringWriter();
        try {
            DOMSource document = new DOMSource(parsers.newDocumentBuilder().parse(file));
            TransformerFactory.newInstance().newTransformer().transform(document, new StreamResult(text));
        } catch (IOException | SAXException | ParserConfigurationException | TransformerException error) {
            throw new Failure("cannot read " + file + ": " + Failure.rootMessage(error));
        }
        if (text.getBuffer().length() > LONGEST_SITE_FILE) {
            throw new Failure(file + " has more than " + LONGEST_SITE_FILE + " characters, too many to send to the cluster");
        }
        return text.toString();
    }
}
