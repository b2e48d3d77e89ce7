package orders;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** rules.json. Constants and the parts of rules are JEXL. */
record RuleSettings(Map<String, String> constants, List<Rule> rules) {
    record Rule(String name, String each, String field, String test, String set, String fix, String message,
            Status severity, List<Rule> untilFail, List<Rule> untilPass) {}

    static RuleSettings load() throws IOException {
        try (var file = RuleSettings.class.getResourceAsStream("/rules.json")) {
            return new ObjectMapper().readValue(file, RuleSettings.class);
        }
    }
}
