import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/** JDBC against the server whose URL is the first argument. */
public class Client {
  public static void main(String[] arguments) throws SQLException {
    try (Connection db = DriverManager.getConnection(arguments[0])) {
      // After five runs of a statement, the driver prepares it and turns to binary values.
      for (int run = 0; run < 8; run++) {
        check(db, "t_uuidv7", "uuid", row -> row.getObject(1, UUID.class));
        check(db, "t_ulid", "varchar", row -> row.getString(1));
        check(db, "t_snowflake", "bigint", row -> row.getLong(1));
      }
    }
    System.out.println("ok");
  }

  interface Reader {
    Object read(ResultSet row) throws SQLException;
  }

  static void check(Connection db, String table, String type, Reader id) throws SQLException {
    List<Object> ids = query(db, "INSERT INTO " + table + " (n) VALUES (?), (2) RETURNING id", 1, id);
    String select = "SELECT id FROM " + table + " WHERE id = ";
    expect(ids.subList(1, 2), query(db, select + "?", ids.get(1), id));
    Object array = db.createArrayOf(type, ids.toArray());
    expect(ids, query(db, select + "ANY (?) ORDER BY id", array, id));

    query(db, "DELETE FROM " + table + " WHERE id = ? RETURNING id", ids.get(0), id);
    String insert = "INSERT INTO " + table + " (id) VALUES (?) RETURNING id";
    expect(ids.subList(0, 1), query(db, insert, ids.get(0), id));
  }

  static List<Object> query(Connection db, String sql, Object parameter, Reader reader)
      throws SQLException {
    try (PreparedStatement statement = db.prepareStatement(sql)) {
      statement.setObject(1, parameter);
      ResultSet rows = statement.executeQuery();
      List<Object> values = new ArrayList<>();
      while (rows.next()) values.add(reader.read(rows));
      return values;
    }
  }

  static void expect(List<Object> expected, List<Object> found) {
    if (!expected.equals(found)) throw new AssertionError(expected + " expected, found " + found);
  }
}
