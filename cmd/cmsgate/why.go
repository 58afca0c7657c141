package main

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/operate"
)

func (c *cli) whyCommand() *cobra.Command {
	var before int64
	cmd := withJSON(&cobra.Command{
		Use:   "why URL|ID|KEY",
		Short: "Tell an item's story: its deliveries, and where each destination is with it",
		Long: "Tell an item's story: its deliveries, and where each destination is with it.\n" +
			"The exit code is 2 if it is held, waiting, refused or wrong in an index, and 3 if it was never received.",
		Example:           "  cmsgate why https://www.example.com/blog/hello\n  cmsgate why 412\n  cmsgate why blog__b7e2__content__412",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			answer, err := read(c, cmd, "/why", url.Values{"about": args, "before": {fmt.Sprint(before)}}, describeAnswer)
			unsettled := slices.ContainsFunc(answer.Stories, func(story operate.Story) bool { return !story.Settled() })
			return cmp.Or(err, exitIf(len(answer.Stories) == 0, exitNotFound), exitIf(unsettled, exitAttention))
		},
	})
	cmd.Flags().Int64Var(&before, "before", 0, "go on with a long timeline at this `SEQUENCE`")
	return cmd
}

func describeAnswer(p *printer, answer operate.Answer) {
	if len(answer.Stories) == 0 {
		p.line("Never received: nothing is known of %v.\n", answer.About)
	}
	for _, hint := range answer.Hints {
		p.line("- %v", hint)
	}
	for n, story := range answer.Stories {
		if n > 0 {
			p.line("\n---\n")
		}
		describeStory(p, story)
	}
}

func describeStory(p *printer, story operate.Story) {
	if item := story.Item; item != nil {
		p.line("%v: %v", operate.NameOf(item), story.State)
		p.field("key", item.Key)
		p.field("url", item.URL)
		if reading := story.Reading; reading != nil {
			p.field("content", reading.Detail)
			p.field("last read", clock(reading.ReadAt))
			p.field("next read", clock(reading.NextRead))
		}
	} else {
		p.line("An event of %v with no item", story.Source)
	}
	p.line("\nDESTINATION\tSTATE\tWHY")
	for _, d := range story.Destinations {
		p.line("%v\t%v\t%v", d.Destination, d.State, d.Detail)
		describeStanding(p, d)
	}
	p.line("\nSEQUENCE\tRECEIVED\tTYPE\tORIGIN\tVERDICT\tNOTES")
	for _, entry := range story.Timeline {
		p.line("%v\t%v\t%v\t%v\t%v\t%v", entry.Sequence, clock(entry.ReceivedAt), entry.Type, entry.Origin, entry.Verdict, notesOn(entry))
	}
	if story.Older != 0 {
		p.line("\nOlder entries: cmsgate why %v --before %v", story.Item.Key, story.Older)
	}
}

func describeStanding(p *printer, d operate.Standing) {
	note := func(label, text string) {
		if text != "" {
			p.line("\t\t%v: %v", label, text)
		}
	}
	note("at", clock(d.At))
	note("next attempt", clock(d.Until))
	note("last error", d.Error)
	if d.Index != nil {
		note("just now", d.Index.Summary)
		note("should hold", string(d.Index.Wanted))
		note("holds", string(d.Index.Found))
	}
}
