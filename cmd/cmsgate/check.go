package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/operate"
)

func (c *cli) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Validate the config, and show which events go where",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			plan, err := c.load()
			if err != nil {
				return err
			}
			out := newPrinter(cmd.OutOrStdout())
			workers := "inside `cmsgate serve`"
			if plan.Redis != nil {
				workers = "as `cmsgate worker`, through Redis"
			}
			fmt.Fprintf(out, "%s is valid. Workers run %s.\n", c.configPath, workers)
			if len(plan.Sources) == 0 {
				fmt.Fprintln(out, "\nIt has no sources, so nothing is received.")
			}
			for _, source := range plan.Sources {
				printRoutes(out, plan, source)
			}
			return out.Flush()
		},
	}
}

func printRoutes(out io.Writer, plan *app.Plan, source app.PlannedSource) {
	fmt.Fprintf(out, "\n%s (%s) receives at POST /hooks/%s\n", source.Name, source.Type, source.Name)
	routed := false
	for _, d := range plan.Destinations {
		if d.Filter.HasSource(source.Name) {
			routed = true
			fmt.Fprintf(out, "  -> %s\t%s\t%s\n", d.Name, d.Type, describeRoute(d))
		}
	}
	if plan.Subscriptions != nil {
		fmt.Fprintln(out, "  -> the subscriptions of each key that has this source")
	} else if !routed {
		fmt.Fprintln(out, "  -> nowhere: its events are only stored")
	}
}

func describeRoute(d app.PlannedDestination) string {
	parts := []string{strings.Join(operate.Texts(d.Filter.Types()), ", ")}
	switch d.Kind {
	case config.Index:
		parts = []string{"each item's newest state (content.published, content.removed)"}
	case config.Trigger:
		parts = append(parts, fmt.Sprintf("one call per burst, %s after its last event", d.Quiet))
	}
	if len(d.Match.Collections) > 0 {
		parts = append(parts, "collections "+strings.Join(d.Match.Collections, ", "))
	}
	if len(d.Match.Locales) > 0 {
		parts = append(parts, "locales "+strings.Join(d.Match.Locales, ", "))
	}
	if d.Match.When != "" {
		parts = append(parts, "when "+d.Match.When)
	}
	return strings.Join(parts, "; ")
}
