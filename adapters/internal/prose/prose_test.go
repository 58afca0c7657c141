package prose_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cmsgate/cmsgate/adapters/internal/prose"
)

func TestWordsLoseOnlyMarkup(t *testing.T) {
	for text, want := range map[string]string{
		"Why the <title> tag matters":                 "Why the <title> tag matters",
		"<title> comes before <body>":                 "<title> comes before <body>",
		"List<T> when a<b holds,\r\nx?a&copy=1":       "List<T> when a<b holds, x?a&copy=1",
		"Put `<script>` before `</script>`, then go":  "Put `<script>` before `</script>`, then go",
		"```\n<style>a</style>\n```\n<b>Done</b>":     "``` <style>a</style> ``` Done",
		"A <b>List<T></b>&nbsp;holds<br>more":         "A List<T> holds more",
		"<ul><li>One<li>Two</ul><script>x()</script>": "One Two",
	} {
		assert.Equal(t, want, prose.Words(text))
	}
}
