"""All that firmware calls: a front end, the network and a back end."""
