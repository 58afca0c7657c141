package htmltext_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cmsgate/cmsgate/internal/htmltext"
)

func TestPlain(t *testing.T) {
	for name, c := range map[string]struct{ markup, want string }{
		"blocks part words":      {"<h1>One</h1><p>two<br>three<br/>four</p><table><td>a<td>b", "One two three four a b"},
		"inline tags do not":     {"un<b>believ</b>able, <em>truly</em>.", "unbelievable, truly."},
		"link targets":           {`<a href="https://example.com/x">here</a>`, "here"},
		"scripts and styles":     {`a <SCRIPT>if (1<2) "<p>"</SCRIPT><style>p{}</style><!-- c --> b`, "a b"},
		"nested unseen elements": {"<svg><svg><title>x</title></svg>y</svg>z", "z"},
		"self-closing script":    {`<script src="x"/><p>seen</p>`, "seen"},
		"entities":               {"Fish&nbsp;&amp; chips &lt;3 caf&eacute; Donau&shy;dampf", "Fish & chips <3 café Donaudampf"},
		"text with no markup":    {"\ufeff1 < 2\r\n\r\nand 3 > 2 \xff", "1 < 2 and 3 > 2"},
		"deep nesting":           {strings.Repeat("<div>", 200_000) + "deep", "deep"},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, htmltext.Plain(c.markup)) })
	}
}
