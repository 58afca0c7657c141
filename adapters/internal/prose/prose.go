// Package prose finds the words in a string that may be HTML, Markdown or plain
// text. Neither CMS says which.
package prose

import (
	"html"
	"regexp"
	"strings"

	"github.com/cmsgate/cmsgate/internal/htmltext"
)

var (
	// token matches Markdown's code, a tag, an entity, or a character that only looks like the start of one.
	token = regexp.MustCompile("(?s)```.*?```|~~~.*?~~~|`[^`\n]+`|</?[A-Za-z][\\w:-]*(?:[\\s/][^<>]*)?>|&#?\\w+;|[<&]")
	tag   = regexp.MustCompile(`^<(/?)([A-Za-z][\w:-]*)`)
)

// Literal returns a string that is known to be plain text, on one line.
func Literal(text string) string { return htmltext.Plain(html.EscapeString(text)) }

// Words drops what is surely markup, and keeps the likes of List<T> and a<b.
func Words(text string) string {
	text = strings.TrimSpace(text)
	elements := map[string]bool{"br": true, "hr": true, "img": true}
	for _, found := range token.FindAllString(text, -1) {
		if parts := tag.FindStringSubmatch(found); parts != nil && parts[1] == "/" {
			elements[strings.ToLower(parts[2])] = true
		}
	}
	isMarkup := func(text string) bool {
		parts := tag.FindStringSubmatch(text)
		return parts != nil && elements[strings.ToLower(parts[2])]
	}
	// What an editor of rich text saves is markup from end to end.
	if (isMarkup(text) || strings.HasPrefix(text, "<!")) && strings.HasSuffix(text, ">") {
		return htmltext.Plain(text)
	}
	return htmltext.Plain(token.ReplaceAllStringFunc(text, func(found string) string {
		if isMarkup(found) || (found[0] == '&' && len(found) > 1) {
			return found
		}
		return html.EscapeString(found)
	}))
}
