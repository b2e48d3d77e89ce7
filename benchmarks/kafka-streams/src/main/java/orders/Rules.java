package orders;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** As much of a rule engine as the workload needs. For one thread. */
final class Rules {
    private final Expression.Source expressions;
    private final Rule[] rules;

    Rules(RuleSettings settings, Expression.Source expressions) {
        this.expressions = expressions;
        rules = settings.rules().stream().map(rule -> new Rule(rule, rule.each(), true)).toArray(Rule[]::new);
    }

    void run(Order order) {
        for (Rule rule : rules) {
            if (rule.each == null) {
                rule.run(order, order.fields, 0);
                continue;
            }
            List<?> elements = Order.get(order.fields, rule.each);
            for (int index = 0; index < elements.size(); index++) {
                rule.run(order, elements.get(index), index);
            }
        }
    }

    private final class Rule {
        private final Label name;
        private final String each;
        private final String[] field;
        private final Expression test, set, fix, message;
        private final Status severity;
        private final boolean counted;
        private final Rule[] untilFail, untilPass;
        private final List<Label> paths = new ArrayList<>();

        Rule(RuleSettings.Rule rule, String each, boolean counted) {
            this.each = each == null ? null : each.intern();
            this.counted = counted;
            name = new Label(rule.name());
            field = Objects.requireNonNullElse(rule.field(), "").split("\\.");
            for (int step = 0; step < field.length; step++) {
                field[step] = field[step].intern();
            }
            test = compile(rule.name() + ".test", rule.test());
            set = compile(rule.name() + ".set", rule.set());
            fix = compile(rule.name() + ".fix", rule.fix());
            message = compile(rule.name() + ".message", rule.message());
            severity = Objects.requireNonNullElse(rule.severity(), Status.FAIL);
            untilFail = members(rule.untilFail(), counted);
            untilPass = members(rule.untilPass(), false);
        }

        Status run(Order order, Object element, int index) {
            if (untilFail != null) {
                return runUntil(Status.FAIL, untilFail, order, element, index) ? Status.FAIL : Status.PASS;
            }
            if (untilPass != null) {
                Status verdict = runUntil(Status.PASS, untilPass, order, element, index) ? Status.PASS : severity;
                return note(order, index, verdict, null, null, null, null);
            }
            try {
                return check(order, element, index);
            } catch (RuntimeException trouble) {
                return note(order, index, severity, null, trouble.getMessage(), null, null);
            }
        }

        private boolean runUntil(Status end, Rule[] members, Order order, Object element, int index) {
            boolean ended = false;
            for (Rule member : members) {
                if (ended) {
                    member.note(order, index, Status.SKIP, null, null, null, null);
                } else {
                    ended = member.run(order, element, index) == end;
                }
            }
            return ended;
        }

        private Status check(Order order, Object element, int index) {
            Boolean valid = test == null ? Boolean.TRUE : (Boolean) test.of(element);
            if (valid == null) {
                return note(order, index, Status.SKIP, null, null, null, "null");
            }
            String text = valid || message == null ? null : message.of(element).toString();
            Expression write = valid ? set : fix;
            Object value = write == null ? null : write.of(element);
            if (value == null && test == null) {
                return note(order, index, Status.SKIP, null, null, null, "null");
            }
            String was = value == null ? null : write(element, value);
            return note(order, index, valid ? Status.PASS : severity, text, null, was, null);
        }

        /** Gives the JSON of what was overwritten, if anything was. */
        private String write(Object holder, Object value) {
            for (int step = 0; step < field.length - 1; step++) {
                holder = Order.get(holder, field[step]);
            }
            Object old = Order.get(holder, field[field.length - 1]);
            if (value.equals(old)) {
                return null;
            }
            Order.put(holder, field[field.length - 1], value);
            return old == null ? null : JsonFormat.spell(old);
        }

        private Status note(Order order, int index, Status status, String text, String error, String was, String reason) {
            while (paths.size() <= index) {
                paths.add(new Label("$." + (each == null ? "" : each + "[" + paths.size() + "].") + String.join(".", field)));
            }
            return order.note(new Order.Entry(name, paths.get(index), status, text, error, was, reason, counted));
        }

        private Expression compile(String part, String text) {
            return text == null ? null : expressions.compile(part, text);
        }

        private Rule[] members(List<RuleSettings.Rule> members, boolean counted) {
            return members == null ? null : members.stream().map(rule -> new Rule(rule, each, counted)).toArray(Rule[]::new);
        }
    }
}
