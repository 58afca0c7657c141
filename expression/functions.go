package expression

import (
	"slices"

	"github.com/expr-lang/expr"

	"github.com/cmsgate/cmsgate/internal/htmltext"
)

// The library's functions that are offered, by what their first argument is.
// Each takes time in proportion to its arguments, which the meter relies on.
var (
	textFunctions  = []string{"lower", "upper", "trim", "trimPrefix", "trimSuffix", "split", "replace", "string"}
	listFunctions  = []string{"any", "all", "none", "count", "filter", "find", "map", "first", "last", "take", "sort", "concat", "flatten", "join", "len"}
	otherFunctions = []string{"int", "float", "round", "abs", "min", "max", "date", "duration", "toJSON"}
	ownFunctions   = []string{"plain", "truncate"}
)

// maxArguments rules out trim's set of characters, which takes quadratic time,
// and date's time zone, which reads a file.
var maxArguments = map[string]int{"trim": 1, "date": 2}

func knownNames() []string {
	return slices.Concat(namesIn[scope](), textFunctions, listFunctions, otherFunctions, ownFunctions)
}

func language() []expr.Option {
	options := []expr.Option{
		expr.Env(&scope{}),
		// Folding constants would do work at compile time, outside the meter.
		expr.Optimize(false),
		expr.DisableAllBuiltins(),
		expr.DisableBuiltin("$env"),
		expr.Function("plain", func(args ...any) (any, error) {
			return htmltext.Plain(args[0].(string)), nil
		}, htmltext.Plain),
		expr.Function("truncate", func(args ...any) (any, error) {
			return truncate(args[0].(string), args[1].(int)), nil
		}, truncate),
	}
	for _, name := range slices.Concat(textFunctions, listFunctions, otherFunctions) {
		options = append(options, expr.EnableBuiltin(name))
	}
	return options
}

func truncate(text string, characters int) string {
	for at := range text {
		if characters <= 0 {
			return text[:at]
		}
		characters--
	}
	return text
}
