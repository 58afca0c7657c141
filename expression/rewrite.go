package expression

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
)

// rewriter changes two things about the library's language. A missing value is
// empty rather than an error, since no two events or items have the same
// fields. And every operand passes the meter, since the library bounds memory
// but not time.
type rewriter struct {
	usesRaw, usesFields bool
	// contentName is a name in use that only content fills.
	contentName string
	err         error
	// rewritten holds what each node became. The parser gives the b of
	// `a < b < c` two parents, and it must be rewritten only once.
	rewritten map[ast.Node]ast.Node
}

func (r *rewriter) options() []expr.Option {
	return []expr.Option{
		expr.Patch(r),
		expr.Function("#use", func(args ...any) (any, error) {
			value := args[1]
			if value == nil {
				value = args[2]
			}
			return value, args[0].(*meter).charge(value, args[3].(int))
		}),
		expr.Function("#member", func(args ...any) (any, error) {
			return member(args[0].(*meter), args[1], args[2])
		}),
		expr.Function("#operate", func(args ...any) (any, error) {
			return operate(args[0].(string), args[1], args[2]), nil
		}),
		expr.Function("#present", func(args ...any) (any, error) {
			if args[0] == "" {
				return nil, nil
			}
			return args[0], nil
		}),
	}
}

// Visit implements ast.Visitor. It sees a node after its children.
func (r *rewriter) Visit(at *ast.Node) {
	original := *at
	if r.rewritten[original] == nil {
		r.rewrite(at)
		r.rewritten[original] = *at
	}
	*at = r.rewritten[original]
}

func (r *rewriter) rewrite(at *ast.Node) {
	switch node := (*at).(type) {
	case *ast.IdentifierNode:
		r.usesRaw = r.usesRaw || node.Value == "raw"
		r.usesFields = r.usesFields || node.Value == "fields"
		if slices.Contains([]string{"description", "text", "fields"}, node.Value) {
			r.contentName = node.Value
		}
	case *ast.MemberNode:
		if !node.Method {
			ast.Patch(at, call("#member", meterNode(), node.Node, node.Property))
		}
	case *ast.SliceNode:
		node.Node = use(node.Node, &ast.ArrayNode{})
	case *ast.UnaryNode:
		if node.Operator == "!" || node.Operator == "not" {
			node.Node = use(node.Node, &ast.BoolNode{})
		}
	case *ast.ConditionalNode:
		node.Cond = use(node.Cond, &ast.BoolNode{})
	case *ast.PairNode:
		node.Key = use(node.Key, &ast.StringNode{})
	case *ast.PredicateNode:
		// A turn of a loop may run any node of the expression, metered or not.
		node.Node = metered(node.Node, &ast.NilNode{}, 1+nodesIn(node.Node)/valueCost)
	case *ast.BinaryNode:
		r.rewriteOperator(at, node)
	case *ast.BuiltinNode:
		if most, limited := maxArguments[node.Name]; limited && len(node.Arguments) > most {
			r.err = fmt.Errorf("too many arguments for %s; it takes %d at most", node.Name, most)
		}
		rewriteArguments(node.Name, node.Arguments)
	case *ast.CallNode:
		if function, isNamed := node.Callee.(*ast.IdentifierNode); !isNamed {
			rewriteArguments("", node.Arguments)
		} else if !strings.HasPrefix(function.Value, "#") {
			rewriteArguments(function.Value, node.Arguments)
		}
	}
}

func (r *rewriter) rewriteOperator(at *ast.Node, node *ast.BinaryNode) {
	switch node.Operator {
	case "..":
		r.err = errors.New("ranges (..) are not available; compare with >= and <=")
	case "??":
		node.Left = call("#present", node.Left)
	case "&&", "||", "and", "or":
		node.Left, node.Right = use(node.Left, &ast.BoolNode{}), use(node.Right, &ast.BoolNode{})
	case "matches":
		size, err := patternSize(node.Right)
		if err != nil {
			r.err = err
		}
		node.Left = metered(node.Left, &ast.StringNode{}, size)
	default:
		node.Left, node.Right = use(node.Left, &ast.NilNode{}), use(node.Right, &ast.NilNode{})
		if _, lenient := operators[node.Operator]; lenient {
			ast.Patch(at, call("#operate", &ast.StringNode{Value: node.Operator}, node.Left, node.Right))
		}
	}
}

func rewriteArguments(function string, arguments []ast.Node) {
	for n, argument := range arguments {
		var empty ast.Node = &ast.NilNode{}
		switch predicate, isPredicate := argument.(*ast.PredicateNode); {
		case isPredicate:
			if function != "map" {
				predicate.Node = use(predicate.Node, &ast.BoolNode{})
			}
			continue
		case slices.Contains(textFunctions, function), n == 0 && slices.Contains(ownFunctions, function):
			empty = &ast.StringNode{}
		case function == "concat", n == 0 && slices.Contains(listFunctions, function):
			empty = &ast.ArrayNode{}
		}
		arguments[n] = use(argument, empty)
	}
}

const maxPatternSize = 1000

// patternSize returns the most steps that a regular expression takes per byte.
func patternSize(node ast.Node) (int, error) {
	literal, ok := node.(*ast.StringNode)
	if !ok {
		return 0, errors.New("the pattern after `matches` must be quoted text")
	}
	parsed, err := syntax.Parse(literal.Value, syntax.Perl)
	if err != nil {
		return 0, err
	}
	size := stepsIn(parsed)
	if size > maxPatternSize {
		return 0, errors.New("the pattern after `matches` is too complex; shorten it or lower its {counts}")
	}
	return size, nil
}

func stepsIn(pattern *syntax.Regexp) int {
	steps := 1
	if pattern.Op == syntax.OpLiteral {
		steps = len(pattern.Rune)
	}
	for _, part := range pattern.Sub {
		steps += stepsIn(part)
	}
	return steps * max(1, pattern.Min, pattern.Max)
}

func nodesIn(node ast.Node) (count int) {
	ast.Find(node, func(ast.Node) bool { count++; return false })
	return count
}

// use meters a value, and puts empty in place of a missing one.
func use(value, empty ast.Node) ast.Node { return metered(value, empty, 1) }

func metered(value, empty ast.Node, factor int) ast.Node {
	wrapped := call("#use", meterNode(), value, empty, &ast.IntegerNode{Value: factor})
	wrapped.SetLocation(value.Location())
	return wrapped
}

func meterNode() ast.Node { return &ast.IdentifierNode{Value: meterName} }

func call(function string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: function}, Arguments: arguments}
}
