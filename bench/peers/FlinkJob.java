import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Properties;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.Metric;
import org.apache.flink.metrics.MetricConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;
import org.apache.flink.table.api.TableEnvironment;

/** Runs a SQL job in this JVM, and prints Flink's own counters. Arguments: the SQL file, then settings as key=value. */
public class FlinkJob implements MetricReporterFactory, MetricReporter {
  private static final Queue<Metric> READ = new ConcurrentLinkedQueue<>();
  private static final Queue<Metric> HANDLED = new ConcurrentLinkedQueue<>();
  private static final Queue<Metric> CHECKPOINTS_OPEN = new ConcurrentLinkedQueue<>();
  private static final Queue<Metric> CHECKPOINTS_DONE = new ConcurrentLinkedQueue<>();

  public static void main(String[] args) {
    Executors.newSingleThreadScheduledExecutor().scheduleWithFixedDelay(FlinkJob::print, 0, 25, TimeUnit.MILLISECONDS);
    try {
      Configuration settings = new Configuration();
      settings.setString("metrics.reporter.progress.factory.class", FlinkJob.class.getName());
      for (int i = 1; i < args.length; i++) {
        String[] pair = args[i].split("=", 2);
        settings.setString(pair[0], pair[1]);
      }
      TableEnvironment tables = TableEnvironment.create(settings);
      for (String statement : Files.readString(Path.of(args[0])).split(";\n")) tables.executeSql(statement).await();
    } catch (Throwable error) {
      // The deepest cause says the most, and the reader keeps only the end of the output.
      while (error.getCause() != null) error = error.getCause();
      System.err.println(error);
    }
    Runtime.getRuntime().halt(1);
  }

  private static void print() {
    System.out.println(String.format(
        "progress %d %d %d %d %d",
        System.currentTimeMillis(), sum(READ), sum(HANDLED), sum(CHECKPOINTS_OPEN), sum(CHECKPOINTS_DONE)));
  }

  private static long sum(Queue<Metric> metrics) {
    long sum = 0;
    for (Metric metric : metrics) {
      sum += metric instanceof Counter ? ((Counter) metric).getCount() : ((Number) ((Gauge<?>) metric).getValue()).longValue();
    }
    return sum;
  }

  @Override
  public void notifyOfAddedMetric(Metric metric, String name, MetricGroup group) {
    Map<String, String> scope = group.getAllVariables();
    String operator = scope.get("<operator_name>");
    if (name.equals("numberOfInProgressCheckpoints")) CHECKPOINTS_OPEN.add(metric);
    if (name.equals("numberOfCompletedCheckpoints")) CHECKPOINTS_DONE.add(metric);
    if (operator == null) return;
    if (name.equals("numRecordsOut") && operator.startsWith("Source:")) READ.add(metric);
    if (name.equals("numRecordsIn")) HANDLED.add(metric);
  }

  @Override
  public MetricReporter createMetricReporter(Properties properties) {
    return this;
  }

  @Override
  public void notifyOfRemovedMetric(Metric metric, String name, MetricGroup group) {}

  @Override
  public void open(MetricConfig config) {}

  @Override
  public void close() {}
}
