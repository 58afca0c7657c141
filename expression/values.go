package expression

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr/vm/runtime"
)

// valueCost is what any value costs, besides its text.
const valueCost = 16

var errTooMuchWork = errors.New("the expression does too much work; use fewer loops, or truncate long text first")

// meter counts the bytes that an evaluation handles.
type meter struct{ left int }

func (m *meter) spend(cost int) error {
	if m.left -= cost; m.left < 0 {
		return errTooMuchWork
	}
	return nil
}

// charge spends a value's whole size, factor times. It stops walking once the budget is gone.
func (m *meter) charge(value any, factor int) error {
	switch typed := value.(type) {
	case string:
		m.left -= len(typed) * factor
	case *item:
		if typed != nil {
			m.left -= (len(typed.Key) + len(typed.Slug) + len(typed.Title) + len(typed.URL)) * factor
		}
	case []string:
		for _, entry := range typed {
			m.left -= (valueCost + len(entry)) * factor
		}
	case []any:
		for _, entry := range typed {
			if err := m.charge(entry, factor); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, entry := range typed {
			m.left -= len(key) * factor
			if err := m.charge(entry, factor); err != nil {
				return err
			}
		}
	}
	return m.spend(valueCost * factor)
}

// member reads a field or list entry, and gives nil for one that is not there.
func member(m *meter, from, key any) (any, error) {
	switch typed := from.(type) {
	case *item:
		return runtime.Fetch(cmp.Or(typed, &item{}), key), nil
	case *actor:
		return runtime.Fetch(cmp.Or(typed, &actor{}), key), nil
	case []any:
		return entryAt(typed, key), nil
	case []string:
		return entryAt(typed, key), nil
	case map[string]any:
		if name, isText := key.(string); isText {
			return fieldNamed(m, typed, name)
		}
	}
	return nil, nil
}

func entryAt[T any](list []T, key any) any {
	n, isIndex := key.(int)
	if n < 0 {
		n += len(list)
	}
	if !isIndex || n < 0 || n >= len(list) {
		return nil
	}
	return list[n]
}

// fieldNamed falls back to another letter case: a CMS may show "Title" and send "title".
func fieldNamed(m *meter, object map[string]any, name string) (any, error) {
	if value, found := object[name]; found {
		return value, m.spend(len(name))
	}
	var value any
	nearest := ""
	for key, candidate := range object {
		if strings.EqualFold(key, name) && key > nearest {
			nearest, value = key, candidate
		}
	}
	return value, m.spend((1 + len(object)) * (valueCost + len(name)))
}

// operators are those that the library refuses to apply to nil, with what they give then.
var operators = map[string]struct {
	apply     func(a, b any) any
	ifMissing any
}{
	"<":  {func(a, b any) any { return runtime.Less(a, b) }, false},
	"<=": {func(a, b any) any { return runtime.LessOrEqual(a, b) }, false},
	">":  {func(a, b any) any { return runtime.More(a, b) }, false},
	">=": {func(a, b any) any { return runtime.MoreOrEqual(a, b) }, false},
	"+":  {runtime.Add, nil},
	"-":  {runtime.Subtract, nil},
	"*":  {runtime.Multiply, nil},
	"%":  {func(a, b any) any { return runtime.Modulo(a, b) }, nil},
	"/":  {func(a, b any) any { return runtime.Divide(a, b) }, nil},
}

func operate(operator string, a, b any) any {
	_, leftIsText := a.(string)
	_, rightIsText := b.(string)
	switch {
	case operator == "+" && (leftIsText || rightIsText):
		return asText(a) + asText(b)
	case a == nil || b == nil:
		return operators[operator].ifMissing
	default:
		return operators[operator].apply(a, b)
	}
}

func asText(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}
