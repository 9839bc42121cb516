# The arules route of peers.py. It answers one request a line, so that Python holds the clock.
suppressMessages(library(arules))
arguments <- commandArgs(trailingOnly = TRUE)
sales <- read.csv(arguments[1], na.strings = character())
# By default arules adds rules with an empty body, and stops at 10 items or after 5 seconds.
minimums <- list(
  support = as.numeric(arguments[3]), confidence = as.numeric(arguments[4]),
  minlen = 2, maxlen = 100, maxtime = 0
)

mine <- function() {
  items <- unique(sales$item)
  cells <- Matrix::sparseMatrix(
    match(sales$item, items), match(sales$basket, unique(sales$basket)),
    dimnames = list(as.character(items), NULL)
  )
  apriori(as(cells, "transactions"), minimums, control = list(verbose = FALSE))
}

save_rules <- function(rules) {
  text <- function(side) labels(side, itemSep = "|", setStart = "", setEnd = "")
  found <- data.frame(body = text(lhs(rules)), head = text(rhs(rules)), count = quality(rules)$count)
  write.csv(found, arguments[2], row.names = FALSE)
}

requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1))) {
  if (request == "mine") rules <- mine()
  if (request == "save") save_rules(rules)
  cat("done\n")
  flush(stdout())
}
