// Package htmltext turns HTML into the text that a reader would see.
package htmltext

import (
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Plain returns the words of an HTML document or fragment, one space apart,
// without scripts, styles or link targets. It builds no tree, so its cost does
// not depend on nesting.
func Plain(markup string) string {
	var (
		text      strings.Builder
		tokenizer = html.NewTokenizer(strings.NewReader(markup))
		// unseen is the element being skipped, and depth how many of it are open.
		unseen atom.Atom
		depth  int
	)
	for {
		token := tokenizer.Next()
		switch token {
		case html.ErrorToken:
			return strings.Join(strings.Fields(invisible.Replace(strings.ToValidUTF8(text.String(), ""))), " ")
		case html.TextToken:
			if depth == 0 {
				text.Write(tokenizer.Text())
			}
		case html.SelfClosingTagToken:
			// XHTML's <script/> has no end tag to wait for.
			tokenizer.NextIsNotRawText()
			text.WriteByte(' ')
		case html.StartTagToken, html.EndTagToken:
			name, _ := tokenizer.TagName()
			element := atom.Lookup(name)
			switch {
			case token == html.StartTagToken && isUnseen(element) && (depth == 0 || element == unseen):
				unseen = element
				depth++
			case token == html.EndTagToken && depth > 0 && element == unseen:
				depth--
			case !isInline(element):
				text.WriteByte(' ')
			}
		}
	}
}

// invisible drops soft hyphens, zero-width spaces, BOMs and NULs, which would split a word.
var invisible = strings.NewReplacer("\u00ad", "", "\u200b", "", "\ufeff", "", "\x00", "")

func isUnseen(element atom.Atom) bool {
	switch element {
	case atom.Script, atom.Style, atom.Title, atom.Template, atom.Noscript, atom.Noembed, atom.Noframes, atom.Iframe, atom.Svg:
		return true
	default:
		return false
	}
}

// isInline reports whether an element can start or end inside a word.
func isInline(element atom.Atom) bool {
	switch element {
	case atom.A, atom.Abbr, atom.B, atom.Bdi, atom.Bdo, atom.Big, atom.Cite, atom.Code, atom.Data, atom.Del, atom.Dfn,
		atom.Em, atom.Font, atom.I, atom.Ins, atom.Kbd, atom.Mark, atom.Q, atom.S, atom.Samp, atom.Small, atom.Span,
		atom.Strike, atom.Strong, atom.Sub, atom.Sup, atom.Time, atom.Tt, atom.U, atom.Var, atom.Wbr:
		return true
	default:
		return false
	}
}
