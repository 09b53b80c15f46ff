# Model-written questions. Each answer is an expression on the table before its cells were made dirty.
# A question that begins with + follows the one before. Look only at `tune` when changing the prompt.
tune:
  wines.csv:
    source: wine
    rename: {target: cultivar}
    columns: [alcohol, malic_acid, ash, magnesium, flavanoids, color_intensity, hue, proline, cultivar]
    gaps: [alcohol, hue]
    questions:
      - ["What is the mean alcohol content? Round to two decimals.", "df.alcohol.mean()"]
      - ["+ And the median?", "df.alcohol.median()"]
      - ["Calculate the Pearson correlation coefficient between alcohol and color intensity.", "df.alcohol.corr(df.color_intensity)"]
      - ["How many outliers does magnesium have, by the IQR method with a factor of 1.5?", "(abs(df.magnesium - df.magnesium.quantile([.25, .75]).mean()) > 2 * stats.iqr(df.magnesium)).sum()"]
      - ["Which cultivar has the highest average proline?", "df.groupby('cultivar').proline.mean().idxmax()"]
      - ["How many wines have no value for hue?", "df.hue.isna().sum()"]
      - ["What is the skewness of malic acid, as pandas computes it? Give two decimals.", "df.malic_acid.skew()"]
      - ["What percentage of the wines have more than 3 in flavanoids?", "100 * (df.flavanoids > 3).mean()"]
  investment.csv:
    source: grunfeld
    rename: {invest: Investment, value: Market Value, capital: Capital, firm: Firm, year: Year}
    gaps: [Capital]
    dirty: {Market Value: "f'{v:,}'", Firm: "v + ' '"}
    questions:
      - ["How much did IBM invest in total?", "df[df.Firm == 'IBM'].Investment.sum()"]
      - ["+ In which year did it invest the most?", "df[df.Firm == 'IBM'].nlargest(1, 'Investment').Year.item()"]
      - ["How many different firms are there?", "df.Firm.nunique()"]
      - ["What was the average market value in 1950?", "df[df.Year == 1950]['Market Value'].mean()"]
      - ["Create a new column with investment divided by market value. What is its maximum, to three decimals?", "(df.Investment / df['Market Value']).max()"]
      - ["How many rows have a capital above 500 and a year before 1950?", "((df.Capital > 500) & (df.Year < 1950)).sum()"]
      - ["Fill the missing capital values with the column's median. What is the mean capital then?", "df.Capital.fillna(df.Capital.median()).mean()"]
      - ["By how much did the investment of Chrysler grow from 1935 to 1954?", "df[df.Firm == 'Chrysler'].set_index('Year').Investment.pipe(lambda s: s[1954.] - s[1935.])"]
  states.csv:
    source: statecrime
    gaps: [poverty]
    gap: "n/a"
    separator: ";"
    questions:
      - ["Which state has the lowest murder rate?", "df.nsmallest(1, 'murder').state.item()"]
      - ["What is the standard deviation of the poverty rate?", "df.poverty.std()"]
      - ["Find the outliers in the violent column with a Z-score threshold of 3. How many are there?", "(abs(stats.zscore(df.violent)) > 3).sum()"]
      - ["+ What is the mean of that column without them?", "df.violent[abs(stats.zscore(df.violent)) <= 3].mean()"]
      - ["What is the p-value of the Pearson correlation between poverty and urban? Give four decimals.", "stats.pearsonr(*df[['poverty', 'urban']].dropna().T.values).pvalue"]
      - ["Test whether hs_grad is normally distributed with the Shapiro-Wilk test, and give the test statistic.", "stats.shapiro(df.hs_grad).statistic"]
      - ["What is the range of the single column?", "df.single.max() - df.single.min()"]
      - ["Fit a linear regression of murder on single. What is the slope?", "stats.linregress(df.single, df.murder).slope"]
  mauna_loa.csv:
    source: co2
    questions:
      - ["What was the mean CO2 in 1964?", "df[df.date.dt.year == 1964].co2.mean()"]
      - ["+ How many readings are missing in that year?", "df[df.date.dt.year == 1964].co2.isna().sum()"]
      - ["Which calendar month has the highest average CO2? Give its number.", "df.groupby(df.date.dt.month).co2.mean().idxmax()"]
      - ["On which date did CO2 first exceed 350?", "str(df[df.co2 > 350].date.min().date())"]
  tumours.csv:
    source: breast_cancer
    rename: {target: diagnosis}
    columns: [mean radius, mean texture, mean area, mean smoothness, worst radius, worst area, diagnosis]
    gaps: [mean texture]
    gap: "?"
    dirty: {diagnosis: "v.capitalize()"}
    questions:
      - ["How many tumours are malignant?", "(df.diagnosis == 'malignant').sum()"]
      - ["What is the average of mean texture for benign tumours?", "df[df.diagnosis == 'benign']['mean texture'].mean()"]
      - ["What is the 90th percentile of worst area?", "df['worst area'].quantile(0.9)"]
      - ["Which other column is most strongly correlated with worst radius?", "df.corr(numeric_only=True)['worst radius'].drop('worst radius').abs().idxmax()"]
report:
  flowers.csv:
    source: iris
    rename: {target: species}
    gaps: [sepal length (cm), petal width (cm)]
    dirty: {species: "v.upper()"}
    questions:
      - ["Calculate the mean sepal length, ignoring missing values.", "df['sepal length (cm)'].mean()"]
      - ["+ What is it for virginica alone?", "df[df.species == 'virginica']['sepal length (cm)'].mean()"]
      - ["How strongly are petal length and petal width correlated? Give Pearson's r.", "df['petal length (cm)'].corr(df['petal width (cm)'])"]
      - ["Count the sepal widths that lie more than 1.5 interquartile ranges below the first quartile or above the third.", "(abs(df['sepal width (cm)'] - df['sepal width (cm)'].quantile([.25, .75]).mean()) > 2 * stats.iqr(df['sepal width (cm)']) + 1e-9).sum()"]
      - ["How many setosa flowers have a sepal wider than 3.5 cm?", "((df.species == 'setosa') & (df['sepal width (cm)'] > 3.5)).sum()"]
      - ["How many rows have at least one missing value?", "df.isna().any(axis=1).sum()"]
      - ["Petal area is petal length times petal width. What is the median petal area?", "(df['petal length (cm)'] * df['petal width (cm)']).median()"]
  patients.csv:
    source: diabetes
    rename: {age: Age, sex: Sex, bmi: BMI, bp: BloodPressure, s1: Cholesterol, s6: Glucose, target: Progression}
    columns: [Age, Sex, BMI, BloodPressure, Cholesterol, Glucose, Progression]
    gaps: [BMI, Cholesterol]
    gap: "NA"
    questions:
      - ["How many patients are older than 60 and have a BMI of at least 30?", "((df.Age > 60) & (df.BMI >= 30)).sum()"]
      - ["+ What is their average blood pressure?", "df[(df.Age > 60) & (df.BMI >= 30)].BloodPressure.mean()"]
      - ["Using z-scores, how many cholesterol values are more than 2.5 standard deviations from the mean?", "(abs(stats.zscore(df.Cholesterol.dropna())) > 2.5).sum()"]
      - ["What is the Spearman correlation of BMI with progression? Round to 2 decimal places.", "df.BMI.corr(df.Progression, method='spearman')"]
      - ["What is the variance of the glucose column?", "df.Glucose.var()"]
      - ["What is the most common age?", "df.Age.mode()[0]"]
      - ["What is the R-squared of a linear regression that predicts progression from blood pressure?", "df.BloodPressure.corr(df.Progression) ** 2"]
      - ["What share of the BMI values is missing, in percent?", "100 * df.BMI.isna().mean()"]
  economy.csv:
    source: macrodata
    columns: [year, quarter, realgdp, realcons, cpi, unemp, pop, infl]
    gaps: [infl]
    dirty: {realgdp: "f'{v:,}'"}
    separator: "\t"
    questions:
      - ["Which year had the highest average unemployment?", "df.groupby('year').unemp.mean().idxmax()"]
      - ["+ What was the mean real GDP in that year?", "df[df.year == df.groupby('year').unemp.mean().idxmax()].realgdp.mean()"]
      - ["In how many quarters was inflation negative?", "(df.infl < 0).sum()"]
      - ["What was the median inflation from 1970 to 1979, both included?", "df[df.year.between(1970, 1979)].infl.median()"]
      - ["By what percentage did the population grow from the first row to the last?", "100 * (df['pop'].iloc[-1] / df['pop'].iloc[0] - 1)"]
      - ["What is the kurtosis of inflation, as pandas computes it?", "df.infl.kurt()"]
  fertility.csv:
    source: fertility
    columns: [Country Name, Country Code, "1960", "1980", "2000", "2010"]
    questions:
      - ["Which country had the highest fertility rate in 2010?", "df.nlargest(1, '2010')['Country Name'].item()"]
      - ["What was the fertility rate of Brazil in 1980?", "df.set_index('Country Name')['1980']['Brazil']"]
      - ["In how many countries was the rate below 2.1 in 2000?", "(df['2000'] < 2.1).sum()"]
      - ["Which country's rate fell the most from 1960 to 2010?", "df['Country Name'][(df['1960'] - df['2010']).idxmax()]"]
      - ["+ By how much?", "(df['1960'] - df['2010']).max()"]
  cards.csv:
    source: ccard
    gaps: [INCOME]
    gap: "-"
    dirty: {AVGEXP: "f'${v}'"}
    questions:
      - ["What is the total of AVGEXP?", "df.AVGEXP.sum()"]
      - ["OWNRENT is 1 for owners and 0 for renters. How much higher is the owners' mean income than the renters'?", "df.groupby('OWNRENT').INCOME.mean().diff().iloc[-1]"]
      - ["Replace missing incomes with the mean income. What is the standard deviation of income afterwards?", "df.INCOME.fillna(df.INCOME.mean()).std()"]
      - ["How old is the person with the largest AVGEXP?", "df.nlargest(1, 'AVGEXP').AGE.item()"]
      - ["Scale AGE to the range 0 to 1 with min-max normalisation. What is the mean of the result?", "((df.AGE - df.AGE.min()) / np.ptp(df.AGE)).mean()"]
      - ["What is the interquartile range of income?", "stats.iqr(df.INCOME.dropna())"]
