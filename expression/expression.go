// Package expression is the one language of conditions and mappings. An
// expression is type-checked when compiled, does no I/O, and is bounded in
// size, work and memory, so one from an API client is safe to run.
package expression

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
)

const (
	maxLength = 4096

	// Budgets count bytes handled. A condition's is small because the CMS waits for it.
	conditionBudget = 2 << 20
	mappingBudget   = 64 << 20
	// memoryBudget bounds the list entries and text that one expression adds.
	memoryBudget = 1 << 20
)

// Condition decides whether an event is wanted. It is safe for concurrent use.
type Condition struct{ program *program }

// CompileCondition checks an expression that gives true or false.
func CompileCondition(text string) (*Condition, error) {
	compiled, err := compile(text, expr.AsBool())
	if err != nil {
		return nil, err
	}
	return &Condition{compiled}, nil
}

// Matches evaluates the condition; a missing value is false. Content may be nil.
func (c *Condition) Matches(e *event.Event, content *event.Content) (bool, error) {
	value, err := c.program.run(newScope(e, content, conditionBudget))
	matches, isBool := value.(bool)
	if err == nil && value != nil && !isBool {
		err = errors.New("the condition gave neither true nor false; compare the value with == or !=")
	}
	return matches, err
}

type program struct {
	code                *vm.Program
	usesRaw, usesFields bool
	contentName         string
}

// WithoutContent refuses a condition that would find a name always empty when given no content.
func (c *Condition) WithoutContent() error { return c.program.withoutContent() }

func (p *program) withoutContent() error {
	if p.contentName == "" {
		return nil
	}
	return fmt.Errorf("%q would always be empty, since only an index is given content; use title, url, item or raw", p.contentName)
}

// compile checks the text as written, for exact types and errors, and then
// compiles it as rewritten, which hides the types.
func compile(text string, checks ...expr.Option) (*program, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the expression is empty")
	}
	if len(text) > maxLength {
		return nil, fmt.Errorf("the expression is longer than %d bytes", maxLength)
	}
	if err := checkSize(text); err != nil {
		return nil, explain(err)
	}
	if _, err := expr.Compile(text, append(language(), checks...)...); err != nil {
		return nil, explain(err)
	}
	rules := rewriter{rewritten: map[ast.Node]ast.Node{}}
	code, err := expr.Compile(text, append(language(), rules.options()...)...)
	if rules.err != nil {
		return nil, rules.err
	}
	if err != nil {
		return nil, explain(err)
	}
	return &program{code: code, usesRaw: rules.usesRaw, usesFields: rules.usesFields, contentName: rules.contentName}, nil
}

func (p *program) run(s *scope) (any, error) {
	if err := s.decode(p.usesRaw, p.usesFields); err != nil {
		return nil, err
	}
	machine := vm.VM{MemoryBudget: memoryBudget}
	value, err := machine.Run(p.code, s)
	if err != nil {
		return nil, explain(err)
	}
	return value, nil
}

var (
	unknownName  = regexp.MustCompile(`^unknown name (\S+)$`)
	unknownField = regexp.MustCompile(`^type \*?expression\.(item|actor) has no field (.+)$`)
	wrongType    = regexp.MustCompile(`^interface conversion: interface \{\} is (.+), not (.+)$`)
	// longWord may be a secret that a variable put where an expression belongs.
	longWord = regexp.MustCompile(`[\w+/=-]{20,}`)
)

// explain words an error on one line, without the library's copy of the source.
func explain(err error) error {
	located, ok := errors.AsType[*file.Error](err)
	if !ok {
		return err
	}
	message := located.Message
	if match := unknownName.FindStringSubmatch(message); match != nil {
		message = fmt.Sprintf("unknown name %q; %s", match[1], config.Suggest(match[1], knownNames()))
	} else if match := unknownField.FindStringSubmatch(message); match != nil {
		message = fmt.Sprintf("%s has no field %q; %s", match[1], match[2], config.Suggest(match[2], fieldNames[match[1]]))
	} else if match := wrongType.FindStringSubmatch(message); match != nil {
		message = fmt.Sprintf("expected a value of type %s, but got %s", match[2], strings.ReplaceAll(match[1], "interface {}", "any"))
	}
	return fmt.Errorf("at character %d: %s", located.From+1, longWord.ReplaceAllString(message, "…"))
}
