<?xml version="1.0" encoding="UTF-8"?>
<!-- One generation's items. Ids, terms, tags and property names are hexadecimal UTF-8,
     which keeps their order and leaves Solr nothing to interpret. -->
<schema name="indicator-items" version="1.6">
  <uniqueKey>id</uniqueKey>
  <field name="id" type="string" indexed="true" docValues="true" required="true"/>
  <field name="_version_" type="long" docValues="true"/>
  <field name="shard" type="string" docValues="true"/>
  <field name="generation" type="string" docValues="true"/>

  <!-- With variants: the product by which a search collapses them. -->
  <field name="product" type="string" indexed="true" docValues="true"/>
  <!-- Not set on a variant, or on an item that came after the training. -->
  <field name="in_model" type="string" indexed="true" docValues="true"/>
  <!-- The item's column of W, and its words: "term|weight term|weight". Stored,
       or an atomic update would erase it. -->
  <field name="indicators" type="weighted" indexed="true" stored="true"/>
  <field name="popular" type="float" docValues="true" default="1"/>
  <field name="trending" type="float" docValues="true" default="1"/>

  <!-- Copied from the catalogue. -->
  <field name="tags" type="string" indexed="true" stored="true" multiValued="true"/>
  <dynamicField name="number_*" type="double" indexed="true" docValues="true"/>

  <!-- Only on the document "manifest". -->
  <field name="json" type="string" stored="true"/>

  <fieldType name="string" class="solr.StrField" indexed="false" stored="false"/>
  <fieldType name="long" class="solr.LongPointField" indexed="false" stored="false"/>
  <fieldType name="float" class="solr.FloatPointField" indexed="false" stored="false"/>
  <fieldType name="double" class="solr.DoublePointField" stored="false" sortMissingLast="true"/>

  <!-- The weight becomes the term frequency, and the score is exactly sum(boost * frequency). -->
  <fieldType name="weighted" class="solr.TextField" omitNorms="true" omitPositions="true">
    <analyzer type="index">
      <tokenizer class="solr.WhitespaceTokenizerFactory" maxTokenLen="16384"/>
      <filter class="solr.DelimitedTermFrequencyTokenFilterFactory"/>
    </analyzer>
    <analyzer type="query">
      <tokenizer class="solr.KeywordTokenizerFactory"/>
    </analyzer>
    <similarity class="solr.RawTFSimilarityFactory"/>
  </fieldType>
</schema>
