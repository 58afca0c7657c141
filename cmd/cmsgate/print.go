package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// printer writes aligned text for a terminal. Only a format can hold a tab or a
// new line: control characters in values, which may come from a CMS, are spelled out.
type printer struct{ *tabwriter.Writer }

func newPrinter(out io.Writer) *printer {
	return &printer{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
}

// line prints one line. Values become text first, so every verb is %v.
func (p *printer) line(format string, values ...any) {
	texts := make([]any, len(values))
	for n, value := range values {
		texts[n] = printable(strings.ReplaceAll(fmt.Sprint(value), "\n", " "), "")
	}
	fmt.Fprintln(p, strings.TrimRight(fmt.Sprintf(format, texts...), "\t "))
}

// printable spells out, as \uXXXX, what could steer a terminal or reorder its text.
func printable(text, keep string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) && !strings.ContainsRune(keep, r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// field prints an indented label and its text, if there is any.
func (p *printer) field(label, text string) {
	if text != "" {
		p.line("  %v\t%v", label, text)
	}
}

// summarise describes a result that has a line of its own.
func summarise[Out fmt.Stringer](p *printer, out Out) { p.line("%v", out) }
