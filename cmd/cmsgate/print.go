package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"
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

// withJSON gives a verb the flag that show obeys.
func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func wantsJSON(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool("json") // A verb without the flag prints text.
	return wanted
}

// show prints a value for people or, under --json, as one line.
func show[Out any](cmd *cobra.Command, out Out, describe func(*printer, Out)) error {
	if !wantsJSON(cmd) {
		p := newPrinter(cmd.OutOrStdout())
		describe(p, out)
		return p.Flush()
	}
	encoded, err := json.Marshal(out)
	if err != nil {
		return err
	}
	// The encoder leaves some control characters as they are, and their escapes are JSON's own.
	_, err = fmt.Fprintln(cmd.OutOrStdout(), printable(string(encoded), ""))
	return err
}

// clock shows a time in the terminal's zone, or nothing for none.
func clock(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Local().Format(time.DateTime)
}
