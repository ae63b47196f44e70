# The virtual machine compiles the source first. It turns faults into exceptions, and walks its own stacks.
# module: libjvm
cat >Main.java <<'END'
import java.util.*;
import java.util.stream.*;

public class Main {
    static int down(int depth) { return down(depth + 1) + 1; }

    public static void main(String[] arguments) {
        Map<Integer, Long> lengths = IntStream.range(0, 500000).parallel().mapToObj(id -> "user" + id % 977)
            .collect(Collectors.groupingBy(String::length, TreeMap::new, Collectors.counting()));
        System.out.println(lengths);
        int caught = 0;
        for (int turn = 0; turn < 200000; turn++) {
            String text = turn % 5000 == 4999 ? null : "text";
            try { text.length(); } catch (NullPointerException error) { caught++; }
        }
        try { down(0); } catch (StackOverflowError error) { caught++; }
        System.gc();
        System.out.println(caught);
    }
}
END
$RUN java -Xmx256m Main.java
