package main

import (
	"github.com/spf13/cobra"
)

func (c *cli) completeSources(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if plan, err := c.load(); err == nil {
		for _, source := range plan.Sources {
			names = append(names, cobra.CompletionWithDesc(source.Name, source.Type))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (c *cli) completeDestinations(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if plan, err := c.load(); err == nil {
		for _, destination := range plan.Destinations {
			names = append(names, cobra.CompletionWithDesc(destination.Name, destination.Type))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}

func (c *cli) completeSourceThenFile(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return c.completeSources(cmd, args, typed)
}
