import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/** Gives Flink's type and values for each line of a file. Arguments: the DDL of `t`, that file, the output, then settings. */
public class Evaluate {
  private static final Map<String, Object> RESULTS = new LinkedHashMap<>();
  private static TableEnvironment tables;

  public static void main(String[] args) throws Exception {
    Configuration settings = new Configuration();
    for (int i = 3; i < args.length; i++) settings.setString(args[i].split("=", 2)[0], args[i].split("=", 2)[1]);
    tables = TableEnvironment.create(settings);
    tables.executeSql(args[0]);
    List<String> valid = new ArrayList<>();
    for (String expression : Files.readAllLines(Path.of(args[1]))) {
      try {
        RESULTS.put(expression, typeOf(expression));
        valid.add(expression);
      } catch (Throwable error) {
        RESULTS.put(expression, rootOf(error));
      }
    }
    for (int i = 0; i < valid.size(); i += 40) evaluate(valid.subList(i, Math.min(i + 40, valid.size())));
    new ObjectMapper().writeValue(Path.of(args[2]).toFile(), RESULTS);
    Runtime.getRuntime().halt(0);
  }

  private static String typeOf(String expression) {
    return tables.sqlQuery("select " + expression + " from t").getResolvedSchema().getColumnDataTypes().get(0).toString();
  }

  /** A job takes a second, so expressions share one until it fails. */
  private static void evaluate(List<String> expressions) {
    try {
      List<Row> rows = new ArrayList<>();
      tables.executeSql("select " + String.join(", ", expressions) + " from t").collect().forEachRemaining(rows::add);
      // An aggregate gives each of its states.
      if (rows.get(rows.size() - 1).getKind() == RowKind.UPDATE_AFTER) rows.subList(0, rows.size() - 1).clear();
      for (int i = 0; i < expressions.size(); i++) {
        List<Object> result = new ArrayList<>(List.of(RESULTS.get(expressions.get(i))));
        for (Row row : rows) result.add(textOf(row.getField(i)));
        RESULTS.put(expressions.get(i), result);
      }
    } catch (Throwable error) {
      if (expressions.size() == 1) RESULTS.put(expressions.get(0), rootOf(error));
      else for (List<String> half : List.of(expressions.subList(0, expressions.size() / 2), expressions.subList(expressions.size() / 2, expressions.size()))) evaluate(half);
    }
  }

  private static String textOf(Object value) {
    return value == null ? null : value instanceof BigDecimal ? ((BigDecimal) value).toPlainString() : value.toString();
  }

  private static String rootOf(Throwable error) {
    while (error.getCause() != null) error = error.getCause();
    return error.toString().split("\n")[0];
  }
}
