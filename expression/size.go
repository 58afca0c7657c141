package expression

import (
	"fmt"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"
)

const maxTerms = 500

// checkSize counts terms as the compiler will meet them. The library's own
// limit counts the a of `a ?: b` once though it is compiled twice, so a short
// expression that nests those would take forever.
func checkSize(text string) (err error) {
	settings := conf.CreateNew()
	for _, option := range language() {
		option(settings)
	}
	tree, err := parser.ParseWithConfig(text, settings)
	if err != nil {
		return err
	}
	var terms termCounter
	defer func() {
		if terms > maxTerms {
			err, _ = recover().(error)
		}
	}()
	ast.Walk(&tree.Node, &terms)
	return nil
}

type termCounter int

// Visit implements ast.Visitor. A panic is the only way to end a walk.
func (c *termCounter) Visit(*ast.Node) {
	if *c++; *c > maxTerms {
		panic(fmt.Errorf("the expression has more than %d terms", maxTerms))
	}
}
